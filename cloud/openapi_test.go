package cloud

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/google/go-cmp/cmp"

	"github.com/blinklist/blinklist/internal/release"
)

// spec has the file's operations by their patterns.
type spec struct {
	*openapi3.T
	t          *testing.T
	operations map[string]*routers.Route
}

func loadSpec(t *testing.T) spec {
	file, err := openapi3.NewLoader().LoadFromData(openAPI)
	must(t, err)
	must(t, file.Validate(t.Context()))
	for _, text := range []string{"application/jsonl", "application/x-pem-file", "text/event-stream"} {
		openapi3filter.RegisterBodyDecoder(text, openapi3filter.PlainBodyDecoder)
	}
	s := spec{file, t, map[string]*routers.Route{}}
	for path, item := range file.Paths.Map() {
		for method, operation := range item.Operations() {
			s.operations[method+" "+path] = &routers.Route{Spec: file, Path: path, PathItem: item, Method: method, Operation: operation}
			for _, response := range operation.Responses.Map() {
				if content := response.Value.Content["application/json"]; content != nil {
					closeObjects(content.Schema)
				}
			}
		}
	}
	return s
}

// closeObjects makes a member that the file doesn't describe an error, though clients are to allow for new ones.
func closeObjects(schema *openapi3.SchemaRef) {
	if schema == nil {
		return
	}
	if schema.Value.Type.Is("object") && schema.Value.AdditionalProperties.Schema == nil {
		schema.Value.WithoutAdditionalProperties()
	}
	closeObjects(schema.Value.Items)
	for _, member := range schema.Value.Properties {
		closeObjects(member)
	}
}

// example returns the request that the file shows for a route.
func (s spec) example(pattern string) *http.Request {
	route := s.operations[pattern]
	if route == nil {
		s.t.Fatalf("openapi.yaml lacks %s", pattern)
	}
	path := route.Path
	for _, p := range slices.Concat(route.PathItem.Parameters, route.Operation.Parameters) {
		path = strings.ReplaceAll(path, "{"+p.Value.Name+"}", fmt.Sprint(p.Value.Example))
	}
	var body any
	if described := route.Operation.RequestBody; described != nil && described.Value.Content["application/json"] != nil {
		body = described.Value.Content["application/json"].Example
	}
	return newRequest(s.t, route.Method, path, body)
}

func (s spec) check(pattern string, response *httptest.ResponseRecorder) {
	s.t.Helper()
	err := openapi3filter.ValidateResponse(s.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: s.example(pattern), Route: s.operations[pattern]},
		Status:                 response.Code, Header: response.Header(), Body: io.NopCloser(strings.NewReader(response.Body.String())),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
	if err != nil {
		s.t.Errorf("%s answers %d, %.300s\nwhich openapi.yaml doesn't describe: %v", pattern, response.Code, response.Body, err)
	}
}

func TestOpenAPIHasTheRouteTable(t *testing.T) {
	described, served := map[string]any{}, map[string]any{}
	for pattern, route := range loadSpec(t).operations {
		described[pattern] = route.Operation.Extensions["x-role"]
		if open := route.Operation.Security != nil && len(*route.Operation.Security) == 0; open != (described[pattern] == string(anyone)) {
			t.Errorf("the x-role and the security of %s differ", pattern)
		}
	}
	for _, route := range new(Cloud).routes() {
		served[route.pattern] = string(route.role)
	}
	if diff := cmp.Diff(described, served); diff != "" {
		t.Errorf("(-openapi.yaml +routes)\n%s", diff)
	}
}

// Examples are run in this order, then the others, and then those that delete.
var firstExamples = []string{
	"POST /api/v1/jobs", "POST /api/v1/gateways", "POST /api/v1/history", "POST /api/v1/releases", "POST /api/v1/upgrades", "POST /api/v1/upgrades/{number}/promote",
}

// runExample wants it to succeed.
func (s spec) runExample(r *rig, pattern string) {
	request := s.example(pattern)
	if pattern == "POST /api/v1/releases" { // too long for the file
		signer, err := release.NewSigner()
		must(r.t, err)
		file, err := signer.Sign(release.Build{Program: "blinklist-edge", Version: "v1.2.0", Platform: "arm64"}, []byte("a program"), nil)
		must(r.t, err)
		request = newRequest(r.t, "POST", "/api/v1/releases", object{"file": file})
	}
	if pattern == "POST /api/v1/jobs/{name}/promote" { // it needs a rollout
		change := maps.Clone(s.operations["POST /api/v1/jobs"].Operation.RequestBody.Value.Content["application/json"].Example.(object))
		change["sql"], change["stages"] = fmt.Sprint(change["sql"], "-- again"), []string{"1"}
		r.expect(200, rootToken, "POST", "jobs", change)
	}
	if pattern == "DELETE /api/v1/batches/{name}" {
		r.expect(200, rootToken, "POST", "gateways", object{"name": "pumps", "count": 2})
	}
	response := r.send(rootToken, request)
	if s.check(pattern, response); response.Code != http.StatusOK {
		r.t.Errorf("the example of %s gets %d: %s", pattern, response.Code, response.Body)
	}
	if pattern == "POST /api/v1/gateways" || pattern == "POST /api/v1/gateways/{name}/replace" {
		r.joinNorth()
	}
}

func TestOpenAPIExamplesGetTheAnswersThatItDescribes(t *testing.T) {
	s := loadSpec(t)
	simulateAPI(t, func(t *testing.T, r *rig) {
		rank := func(pattern string) int {
			if i := slices.Index(firstExamples, pattern); i >= 0 {
				return i - len(firstExamples)
			}
			return strings.Count(pattern, "DELETE") * (2 - strings.Count(pattern, "/history"))
		}
		patterns := slices.Sorted(maps.Keys(s.operations))
		slices.SortStableFunc(patterns, func(a, b string) int { return rank(a) - rank(b) })
		for _, pattern := range patterns {
			s.runExample(r, pattern)
		}
		for _, format := range []string{"jsonl", "csv", "table"} {
			s.check("POST /api/v1/query", r.send(rootToken, newRequest(t, "POST", "/api/v1/query", object{"sql": "SELECT * FROM _columns", "format": format})))
		}
	})
}

func TestEventsFitTheirSchemas(t *testing.T) {
	s := loadSpec(t)
	for format, schemas := range map[string][]string{"json": {"Result", "Change", "Ended"}, "csv": {"Printed", "Printed", "Ended"}} {
		simulateAPI(t, func(t *testing.T, r *rig) {
			token, done := r.newToken("brief", readOnly, "3s"), make(chan string)
			go func() {
				request := newRequest(t, "POST", "/api/v1/subscribe", object{"sql": "SELECT * FROM _gateways", "format": format})
				done <- r.send(token, request).Body.String()
			}()
			synctest.Wait()
			r.expect(200, rootToken, "POST", "gateways", object{"name": "north"})
			body := <-done
			events := regexp.MustCompile(`(?m)^data: (.*)$`).FindAllStringSubmatch(body, -1)
			if len(events) != len(schemas) || !strings.Contains(body, "the token brief is expired") {
				t.Fatalf("the events are\n%s", body)
			}
			for i, event := range events {
				var data any
				must(t, json.Unmarshal([]byte(event[1]), &data))
				closeObjects(s.Components.Schemas[schemas[i]])
				must(t, s.Components.Schemas[schemas[i]].Value.VisitJSON(data))
			}
		})
	}
}
