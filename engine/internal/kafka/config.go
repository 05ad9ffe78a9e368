// Package kafka reads and writes the Kafka topics that carry tables' updates.
// Offsets are kept by the caller, with its data: there is no consumer group.
package kafka

import (
	"crypto/tls"
	"fmt"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/trust"
	"github.com/trawl/trawl/internal/config"
)

func saslMechanism(s *config.SASL) (sasl.Mechanism, error) {
	if s == nil {
		return nil, nil
	}
	var algorithm scram.Algorithm
	switch s.Mechanism {
	case "plain":
		return plain.Mechanism{Username: s.Username, Password: s.Password}, nil
	case "oauthbearer":
		return newOAuthBearer(s), nil
	case "scram-sha-256":
		algorithm = scram.SHA256
	case "scram-sha-512":
		algorithm = scram.SHA512
	}
	mechanism, err := scram.Mechanism(algorithm, s.Username, s.Password)
	if err != nil { // its text quotes the password
		return nil, fault.Bad("kafka.sasl: the username or password has a character that SCRAM forbids")
	}
	return mechanism, nil
}

func tlsConfig(t *config.KafkaTLS) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	c, err := trust.Only(t.CA)
	if err != nil {
		return nil, fmt.Errorf("kafka.tls.ca: %w", err)
	}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("kafka.tls.cert: %w", err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	return c, nil
}
