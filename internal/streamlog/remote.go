package streamlog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
)

// Remote says how to reach external servers. cloud.NATS has the same fields, and describes them.
type Remote struct {
	URLs                      string
	CredsFile, NKeyFile       string
	CAFile, CertFile, KeyFile string
	MonitorURLs               string
}

// splitURLs quotes no part of a bad URL, because any part of it may be the password.
func splitURLs(flag, list string, schemes ...string) (urls []string, _ error) {
	for text := range strings.SplitSeq(strings.TrimRight(list, ", "), ",") {
		// Without a scheme, the start of a password with a comma in it could pass for a host.
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") && !strings.Contains(list, "@") {
			text = schemes[0] + "://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
			return nil, fmt.Errorf("write %s as %s://host:port or %s://host:port, with commas between, and percent-encode any password", flag, schemes[0], schemes[1])
		}
		urls = append(urls, u.Scheme+"://"+strings.TrimSuffix(strings.SplitN(text, "://", 2)[1], "/"))
	}
	return urls, nil
}

// options has the library read the files for each connection, which picks up renewed ones.
func (r Remote) options() (urls string, options []nats.Option, _ error) {
	list, err := splitURLs("--nats", r.URLs, "nats", "tls")
	switch {
	case r.URLs == "":
		return "", nil, errors.New("the settings for NATS name no server: give --nats URLS")
	case err != nil:
		return "", nil, err
	case r.CredsFile != "" && r.NKeyFile != "":
		return "", nil, errors.New("--nats-creds and --nats-nkey are two ways to sign in: remove one")
	case (r.CertFile == "") != (r.KeyFile == ""):
		return "", nil, errors.New("a client certificate needs both --nats-cert and --nats-key")
	}
	for _, file := range []struct {
		path, flag, holds string
		option            nats.Option
	}{
		{r.CredsFile, "--nats-creds", "a user's JWT and seed", byCreds(r.CredsFile)},
		{r.NKeyFile, "--nats-nkey", "a user's NKey seed", bySeed(r.NKeyFile)},
		{r.CAFile, "--nats-ca", "certificates in PEM", nats.RootCAs(r.CAFile)},
		{r.CertFile, "--nats-cert with --nats-key", "a certificate and its key in PEM", nats.ClientCert(r.CertFile, r.KeyFile)},
	} {
		if file.path == "" {
			continue
		}
		if err := file.option(&nats.Options{}); err != nil {
			// Not even the path is repeated: it may be the secret itself, given by mistake.
			if unread, ok := errors.AsType[*fs.PathError](err); ok {
				return "", nil, fmt.Errorf("%s must name a file with %s: %w", file.flag, file.holds, unread.Err)
			}
			return "", nil, fmt.Errorf("%s must name a file with %s, but it holds something else", file.flag, file.holds)
		}
		options = append(options, file.option)
	}
	return strings.Join(list, ","), options, nil
}

func bySeed(file string) nats.Option {
	return func(o *nats.Options) error {
		option, err := nats.NkeyOptionFromSeed(file)
		if err != nil {
			return err
		}
		return option(o)
	}
}

// byCreds checks the file first. The library would take a seed alone for the JWT, and send it to the server.
func byCreds(file string) nats.Option {
	return func(o *nats.Options) error {
		if err := cmp.Or(bySeed(file)(&nats.Options{}), nats.UserCredentials(file)(o)); err != nil {
			return err
		}
		if token, err := o.UserJWT(); err != nil || !strings.HasPrefix(token, "eyJ") {
			return errors.New("no JWT")
		}
		return nil
	}
}
