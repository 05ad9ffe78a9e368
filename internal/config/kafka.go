package config

import (
	"net"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
)

// Kafka is the kafka section of trawl.yaml.
type Kafka struct {
	Brokers []string  `yaml:"brokers" doc:"The HOST:PORT of some brokers; the rest are found through them."`
	TLS     *KafkaTLS `yaml:"tls" doc:"Connects with TLS. {} trusts the system's authorities."`
	SASL    *SASL     `yaml:"sasl" doc:"Logs in to the brokers."`
}

// KafkaTLS names PEM files.
type KafkaTLS struct {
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

var saslMechanisms = []string{"plain", "scram-sha-256", "scram-sha-512"}

// Validate checks the settings without reading a file or calling a broker.
func (c *Kafka) Validate() error {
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
	if c.SASL != nil && !slices.Contains(saslMechanisms, c.SASL.Mechanism) {
		return fault.Unknown("kafka.sasl.mechanism", c.SASL.Mechanism, saslMechanisms)
	}
	return nil
}
