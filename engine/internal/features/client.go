package features

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/trawl/trawl/internal/config"
)

// Check refuses the URLs that Open would, and connects to nothing.
func Check(cfg *config.Config) error {
	for _, name := range slices.Sorted(maps.Keys(cfg.FeatureStores)) {
		client, _, err := newClient(cfg.FeatureStores[name])
		if err != nil {
			return err
		}
		_ = client.Close() // it has no connection yet
	}
	return nil
}

// client is what a server's and a cluster's have in common.
type client interface {
	Pipeline() redis.Pipeliner
	Close() error
}

// newClient returns a client, and how many connections it keeps to a server.
//
// The call's deadline is the one limit on time, and one more try replaces a stale connection.
// Servers and proxies that only speak Redis's protocol may know none of its extras.
func newClient(store *config.FeatureStore) (client, int, error) {
	if misread(store.Redis) {
		return nil, 0, store.BadURL()
	}
	noNotifications := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if store.Cluster {
		o, err := redis.ParseClusterURL(store.Redis)
		if err != nil || lacksPassword(o.Username, o.Password, o.AuthEmptyPassword) || namesDatabase(store.Redis) {
			return nil, 0, store.BadURL() // the library's message may quote a password
		}
		o.ContextTimeoutEnabled, o.ReadTimeout, o.WriteTimeout = true, -1, -1
		o.DialerRetries, o.MinRetryBackoff, o.MaxRetryBackoff = 1, -1, -1 // a redirection's tries do for a stale connection
		o.Protocol, o.DisableIdentity, o.MaintNotificationsConfig = 2, true, noNotifications
		client := redis.NewClusterClient(o)
		return client, client.Options().PoolSize, nil
	}
	o, err := redis.ParseURL(store.Redis)
	if err != nil || lacksPassword(o.Username, o.Password, o.AuthEmptyPassword) {
		return nil, 0, store.BadURL()
	}
	o.ContextTimeoutEnabled, o.ReadTimeout, o.WriteTimeout = true, -1, -1
	o.MaxRetries, o.DialerRetries, o.MinRetryBackoff, o.MaxRetryBackoff = 1, 1, -1, -1
	o.Protocol, o.DisableIdentity, o.MaintNotificationsConfig = 2, true, noNotifications
	client := redis.NewClient(o)
	return client, client.Options().PoolSize, nil
}

// misread reports whether the client would take a missing host for localhost, or drop all after a # in a password.
func misread(address string) bool {
	u, err := url.Parse(address)
	return err != nil || strings.Contains(address, "#") || u.Scheme != "unix" && u.Hostname() == ""
}

// lacksPassword is true of the PASSWORD@ in redis-cli's URLs, which the client takes for a user's name.
func lacksPassword(user, password string, mayBeEmpty bool) bool {
	return user != "" && password == "" && !mayBeEmpty
}

// namesDatabase reports whether a URL asks for a database other than 0, which a cluster's client would ignore.
func namesDatabase(address string) bool {
	u, err := url.Parse(address)
	return err != nil || !slices.Contains([]string{"", "/", "/0"}, u.Path)
}
