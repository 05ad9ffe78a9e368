package kafka

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/segmentio/kafka-go/sasl"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/trawl/trawl/internal/config"
)

// oauthBearer is the SASL mechanism of RFC 7628. A broker closes a connection whose token has
// expired, and the next one logs in with a fresh token.
type oauthBearer struct {
	tokens     oauth2.TokenSource
	extensions map[string]string
}

func newOAuthBearer(s *config.SASL) oauthBearer {
	if s.TokenFile != "" {
		return oauthBearer{tokenFile(s.TokenFile), s.Extensions}
	}
	grant := clientcredentials.Config{
		ClientID: s.Username, ClientSecret: s.Password, TokenURL: s.TokenURL, Scopes: strings.Fields(s.Scope),
	}
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: callTimeout})
	return oauthBearer{grant.TokenSource(ctx), s.Extensions}
}

func (oauthBearer) Name() string { return "OAUTHBEARER" }

func (o oauthBearer) Start(context.Context) (sasl.StateMachine, []byte, error) {
	token, err := o.tokens.Token()
	if err != nil {
		return nil, nil, fmt.Errorf("kafka.sasl: getting a token: %w", err)
	}
	message := fmt.Appendf(nil, "n,,\x01auth=Bearer %s\x01", token.AccessToken)
	for _, name := range slices.Sorted(maps.Keys(o.extensions)) {
		message = fmt.Appendf(message, "%s=%s\x01", name, o.extensions[name])
	}
	return o, append(message, 1), nil
}

// Next takes the broker's answer, which is empty unless it says why the token is refused.
func (oauthBearer) Next(_ context.Context, challenge []byte) (done bool, response []byte, err error) {
	if len(challenge) > 0 {
		return false, nil, fmt.Errorf("kafka.sasl: the broker refused the token: %.200q", challenge)
	}
	return true, nil, nil
}

type tokenFile string

func (path tokenFile) Token() (*oauth2.Token, error) {
	text, err := os.ReadFile(string(path))
	if err != nil {
		return nil, err
	}
	words := strings.Fields(strings.TrimPrefix(string(text), "\uFEFF"))
	if len(words) != 1 {
		return nil, fmt.Errorf("%s must hold one token and nothing else", path)
	}
	return &oauth2.Token{AccessToken: words[0]}, nil
}
