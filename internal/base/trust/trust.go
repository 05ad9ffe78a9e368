// Package trust makes TLS configs from PEM files: whom a client trusts, and what a server shows.
package trust

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// Only trusts the authorities of a PEM file in place of the system's. With no path, it
// trusts the system's.
func Only(path string) (*tls.Config, error) {
	if path == "" {
		return config(nil)
	}
	return config(x509.NewCertPool(), path)
}

// SystemAnd trusts the system's authorities and those of some PEM files. It skips empty paths.
func SystemAnd(paths ...string) (*tls.Config, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	return config(roots, paths...)
}

func config(roots *x509.CertPool, paths ...string) (*tls.Config, error) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}
