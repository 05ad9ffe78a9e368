// Package stream reads and writes the Kafka topics that carry tables' updates.
// Offsets are kept by the caller, with its data: there is no consumer group.
package stream

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/trawl/trawl/internal/fault"
)

// Config is the kafka section of trawl.yaml.
type Config struct {
	Brokers []string `yaml:"brokers" doc:"The HOST:PORT of some brokers; the rest are found through them."`
	TLS     *TLS     `yaml:"tls" doc:"Connects with TLS. {} trusts the system's authorities."`
	SASL    *SASL    `yaml:"sasl" doc:"Logs in to the brokers."`
}

// TLS names PEM files.
type TLS struct {
	CA   string `yaml:"ca" doc:"The authorities to trust, in place of the system's."`
	Cert string `yaml:"cert" doc:"This client's certificate."`
	Key  string `yaml:"key" doc:"The private key of cert."`
}

// SASL is a login.
type SASL struct {
	Mechanism string `yaml:"mechanism" doc:"plain, scram-sha-256 or scram-sha-512."`
	Username  string `yaml:"username" doc:"The user to log in as."`
	Password  string `yaml:"password" doc:"The password, best given as an environment variable."`
}

// Validate checks the settings without reading a file or calling a broker.
func (c *Config) Validate() error {
	if c == nil || len(c.Brokers) == 0 {
		return fault.Bad("a table with a stream needs kafka.brokers")
	}
	for _, broker := range c.Brokers {
		if _, _, err := net.SplitHostPort(broker); err != nil {
			return fault.Bad("kafka.brokers: %q is not HOST:PORT", broker)
		}
	}
	if c.TLS != nil && (c.TLS.Cert == "") != (c.TLS.Key == "") {
		return fault.Bad("kafka.tls needs both cert and key, or neither")
	}
	_, err := c.SASL.mechanism()
	return err
}

func (s *SASL) mechanism() (sasl.Mechanism, error) {
	if s == nil {
		return nil, nil
	}
	var algorithm scram.Algorithm
	switch s.Mechanism {
	case "plain":
		return plain.Mechanism{Username: s.Username, Password: s.Password}, nil
	case "scram-sha-256":
		algorithm = scram.SHA256
	case "scram-sha-512":
		algorithm = scram.SHA512
	default:
		return nil, fault.Unknown("kafka.sasl.mechanism", s.Mechanism, []string{"plain", "scram-sha-256", "scram-sha-512"})
	}
	mechanism, err := scram.Mechanism(algorithm, s.Username, s.Password)
	if err != nil { // its text quotes the password
		return nil, fault.Bad("kafka.sasl: the username or password has a character that SCRAM forbids")
	}
	return mechanism, nil
}

func (t *TLS) config() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		pem, err := os.ReadFile(t.CA)
		if err != nil {
			return nil, fmt.Errorf("kafka.tls.ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("kafka.tls.ca: %s holds no PEM certificate", t.CA)
		}
	}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("kafka.tls.cert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
