package standard

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
)

// These keep a new connector from getting round the limits of a gateway's owner by oversight.

func TestOptionsSayWhatTheyReach(t *testing.T) {
	reaching := regexp.MustCompile(`(^|[.-])(file|dir|folder|path|urls?|hosts?|address|servers?|endpoint|listen|port|socket|device)$`)
	harmless := []string{
		"http-server path",                      // of requests
		"host-metrics disk.path",                // is measured, and never opened
		"protobuf protobuf.descriptor-set-file", // is always refused
	}
	options := map[string][]connectors.Option{}
	for _, c := range Connectors().Connectors {
		if c.Source != nil {
			options[c.Name] = slices.Clone(c.Source.Options)
		}
		if c.Sink != nil {
			options[c.Name] = append(options[c.Name], c.Sink.Options...)
		}
	}
	for _, f := range Connectors().Formats {
		options[codec.Of(f).Name] = codec.Of(f).Options
	}
	for name, all := range options {
		for _, option := range all {
			if reaching.MatchString(option.Name) && option.Reaches == nil && !slices.Contains(harmless, name+" "+option.Name) {
				t.Errorf("the option '%s' of %s needs a Reaches", option.Name, name)
			}
		}
	}
}

func TestConnectorsUseOnlyTheMeansThatTheyAreGiven(t *testing.T) {
	unguarded := regexp.MustCompile(`^(os\.(Open|Create|ReadFile|WriteFile|DirFS|Getenv|LookupEnv|Environ|ExpandEnv|StartProcess)|exec\.|` +
		`net\.(Dial|Listen$|Listen[A-Z]|Lookup|Resolve|DefaultResolver)|tls\.(Dial|Listen|Load)|(syscall|unix)\.(Open|Socket$|Connect)|` +
		`http\.(Get|Post|Head$|Default|Transport|Proxy|ListenAnd))`)
	harmless := []string{
		"filesystem/filesystem.go os.Open", // for files that end, which gateways refuse
		"internal/web/web.go http.Transport", "internal/web/web.go http.ProxyFromEnvironment",
	}
	files, err := exec.Command("go", "list", "-deps", "-f",
		`{{if .Module}}{{if .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}{{end}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.Lines(string(files)) {
		path = strings.TrimSpace(path)
		_, name, isConnector := strings.Cut(path, "/connectors/")
		if !isConnector || name == "guard.go" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if selector, is := node.(*ast.SelectorExpr); is {
				if from, is := selector.X.(*ast.Ident); is && unguarded.MatchString(from.Name+"."+selector.Sel.Name) {
					use := name + " " + from.Name + "." + selector.Sel.Name
					if i := slices.Index(harmless, use); i >= 0 {
						harmless = slices.Delete(harmless, i, i+1)
					} else {
						t.Errorf("%s: use the means in connectors.Config", use)
					}
				}
			}
		}
	}
	if len(harmless) > 0 {
		t.Errorf("not found: %v", harmless)
	}
}
