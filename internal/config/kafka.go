package config

import (
	"net"
	"net/url"
	"regexp"
	"slices"

	"github.com/xdg-go/stringprep"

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
	Mechanism string `yaml:"mechanism" doc:"plain, scram-sha-256, scram-sha-512 or oauthbearer."`
	Username  string `yaml:"username" doc:"The user to log in as or, with token_url, the OAuth client id."`
	Password  string `yaml:"password" doc:"The password or client secret, best given as an environment variable."`

	TokenURL   string            `yaml:"token_url" doc:"For oauthbearer, the endpoint that grants tokens for client credentials."`
	Scope      string            `yaml:"scope" doc:"The scopes to ask token_url for, separated by spaces."`
	TokenFile  string            `yaml:"token_file" doc:"For oauthbearer, a file that something else keeps a valid token in."`
	Extensions map[string]string `yaml:"extensions" doc:"For oauthbearer, the SASL extensions that the brokers ask for."`
}

var (
	saslMechanisms = []string{"plain", "scram-sha-256", "scram-sha-512", "oauthbearer"}

	// As RFC 7628 has them.
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[ -~]+$`)
)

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
	if c.SASL != nil {
		return c.SASL.validate()
	}
	return nil
}

func (s *SASL) validate() error {
	switch {
	case !slices.Contains(saslMechanisms, s.Mechanism):
		return fault.Unknown("kafka.sasl.mechanism", s.Mechanism, saslMechanisms)
	case s.Mechanism != "oauthbearer":
		if s.TokenURL+s.Scope+s.TokenFile != "" || len(s.Extensions) > 0 {
			return fault.Bad("kafka.sasl: token_url, scope, token_file and extensions go only with oauthbearer")
		}
		if s.Mechanism != "plain" && (!fitsSCRAM(s.Username) || !fitsSCRAM(s.Password)) {
			return fault.Bad("kafka.sasl: the username or password has a character that SCRAM forbids")
		}
	case (s.TokenURL == "") == (s.TokenFile == ""):
		return fault.Bad("kafka.sasl: oauthbearer needs either token_url or token_file")
	case s.TokenFile != "":
	case !keepsSecrets(s.TokenURL):
		return fault.Bad("kafka.sasl.token_url must be an https URL, since the client secret is sent to it")
	case s.Username == "":
		return fault.Bad("kafka.sasl: token_url needs the client id as username, and its secret as password")
	}
	for name, value := range s.Extensions {
		if name == "auth" || !extensionName.MatchString(name) || !extensionValue.MatchString(value) {
			return fault.Bad("kafka.sasl.extensions: %q must be a name of letters other than auth, "+
				"with a value of printable ASCII", name)
		}
	}
	return nil
}

// fitsSCRAM gives no error, as the library's would quote the password.
func fitsSCRAM(text string) bool {
	_, err := stringprep.SASLprep.Prepare(text)
	return err == nil
}

// keepsSecrets reports whether a URL is encrypted or stays on this machine.
func keepsSecrets(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	return u.Scheme == "https" || u.Scheme == "http" && local
}

// checkSharedTopics refuses two tables on one topic, unless both say that it is meant.
func (c *Config) checkSharedTopics(d *document) error {
	firstOn := map[string]string{}
	for _, name := range inFileOrder(d, "tables", c.Tables) {
		stream := c.Tables[name].Stream
		if stream == nil {
			continue
		}
		other, taken := firstOn[stream.Topic]
		if !taken {
			firstOn[stream.Topic] = name
		} else if !stream.Shared || !c.Tables[other].Stream.Shared {
			return d.wrongf("tables."+name+".stream.topic", "table %s reads topic %q too, so each would get the "+
				"other's updates and deletes; give each its own topic or, if that is meant, set stream.shared on both",
				other, stream.Topic)
		}
	}
	return nil
}
