package trust

import (
	"crypto/tls"
	"log/slog"
	"sync/atomic"
)

// Serving makes the config of a server. It reads the PEM files for each new connection, so
// renewed ones take effect. While they are unsound, as halfway through a renewal, the last pair serves.
func Serving(certFile, keyFile string, logger *slog.Logger) (*tls.Config, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	var (
		last    atomic.Pointer[tls.Certificate]
		failing atomic.Bool
	)
	last.Store(&first)
	current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			last.Store(&pair)
		}
		if was := failing.Swap(err != nil); err != nil && !was {
			logger.Warn("the TLS files cannot be used, so the certificate from before still serves", "error", err)
		}
		return last.Load(), nil
	}
	return &tls.Config{GetCertificate: current, MinVersion: tls.VersionTLS12}, nil
}
