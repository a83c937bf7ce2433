package cloud

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/disk"
)

// served returns the certificate that a new connection gets, if a client that trusts /ca.pem takes it for a name.
func (r *rig) served(config *tls.Config, name string) *x509.Certificate {
	r.t.Helper()
	options := x509.VerifyOptions{DNSName: name, Roots: x509.NewCertPool(), CurrentTime: r.host.Wall()}
	options.Roots.AppendCertsFromPEM(r.send("", newRequest(r.t, "GET", "/ca.pem", nil)).Body.Bytes())
	pair, err := config.GetCertificate(&tls.ClientHelloInfo{})
	must(r.t, err)
	_, err = pair.Leaf.Verify(options)
	must(r.t, err)
	return pair.Leaf
}

func TestOwnCertificateRenewsItself(t *testing.T) {
	simulateAPI(t, func(t *testing.T, r *rig) {
		config, err := r.TLS(HTTPS{Names: []string{"cloud.example.com", "192.0.2.7"}})
		must(t, err)
		first := r.served(config, "192.0.2.7")
		for _, step := range []struct {
			days    time.Duration
			renewed bool
		}{{19, false}, {21, true}, {400, true}} {
			r.skew.Store(int64(step.days * 24 * time.Hour))
			time.Sleep(certificateInterval)
			if got := r.served(config, "cloud.example.com"); got.Equal(first) == step.renewed {
				t.Errorf("after %d days it has a certificate until %v", step.days, got.NotAfter)
			}
		}
		file, err := r.host.Disk.Read("/cloud/ca.pem", 0)
		if must(t, err); string(file) != r.send("", newRequest(t, "GET", "/ca.pem", nil)).Body.String() {
			t.Error("the authority has changed")
		}
		if _, err := r.TLS(HTTPS{Names: []string{"https://cloud"}}); err == nil {
			t.Error("a URL was taken for a name")
		}
	})
}

func TestCertificateFilesAreReadAgain(t *testing.T) {
	simulateAPI(t, func(t *testing.T, r *rig) {
		files := HTTPS{CertFile: "/cloud/cert", KeyFile: "/cloud/key"}
		if _, err := r.TLS(files); err == nil || !strings.Contains(err.Error(), "--tls-cert") {
			t.Errorf("with no files: %v", err)
		}
		// issue writes a certificate, and returns what writes its key.
		issue := func(name string) func() {
			web, err := r.authority.Web()
			must(t, err)
			pair, err := web.Issue([]string{name}, time.Now())
			must(t, err)
			key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
			must(t, err)
			must(t, disk.Replace(r.host.Disk, files.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
			return func() {
				must(t, disk.Replace(r.host.Disk, files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
			}
		}
		issue("first")()
		config, err := r.TLS(files)
		must(t, err)
		finish := issue("second")
		r.served(config, "first")
		finish()
		time.Sleep(certificateInterval)
		r.served(config, "second")
	})
}
