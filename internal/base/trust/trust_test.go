package trust

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestAFileReplacesTheSystemsRootsOrAddsToThem(t *testing.T) {
	system, _ := testbin.Certificate(t)
	t.Setenv("SSL_CERT_FILE", system) // so that there is one to tell the two apart by
	cert, key := testbin.Certificate(t)
	pem, err := os.ReadFile(cert)
	if err != nil {
		t.Fatal(err)
	}
	both, err := x509.SystemCertPool()
	if err != nil {
		t.Fatal(err)
	}
	alone := x509.NewCertPool()
	alone.AppendCertsFromPEM(pem)
	both.AppendCertsFromPEM(pem)
	for name, c := range map[string]struct {
		build func() (*tls.Config, error)
		roots *x509.CertPool
	}{
		"no file":  {func() (*tls.Config, error) { return Only("") }, nil},
		"in place": {func() (*tls.Config, error) { return Only(cert) }, alone},
		"besides":  {func() (*tls.Config, error) { return SystemAnd(cert, "") }, both},
	} {
		if got, err := c.build(); err != nil || !got.RootCAs.Equal(c.roots) {
			t.Errorf("%s: other roots are trusted (%v)", name, err)
		}
	}
	if _, err := Only(key); err == nil || !strings.Contains(err.Error(), key+" holds no PEM certificate") {
		t.Errorf("a key in place of a certificate gave %v", err)
	}
}
