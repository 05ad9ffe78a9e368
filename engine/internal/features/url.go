package features

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/trawl/trawl/internal/config"
)

// Check refuses the URLs that Open would, and connects to nothing.
func Check(cfg *config.Config) error {
	for _, name := range slices.Sorted(maps.Keys(cfg.FeatureStores)) {
		if _, err := parseURL(cfg.FeatureStores[name]); err != nil {
			return err
		}
	}
	return nil
}

// parseURL also refuses what the client would quietly misread. It takes a missing host for
// localhost, drops all after a # in a password, and ignores the PASSWORD@ of redis-cli's URLs.
func parseURL(store *config.FeatureStore) (*redis.Options, error) {
	o, err := redis.ParseURL(store.Redis) // its message may quote a password
	if err != nil || strings.Contains(store.Redis, "#") {
		return nil, store.BadURL()
	}
	if o.Username != "" && o.Password == "" && !o.AuthEmptyPassword {
		return nil, store.BadURL()
	}
	if u, err := url.Parse(store.Redis); err != nil || o.Network != "unix" && u.Hostname() == "" {
		return nil, store.BadURL()
	}
	return o, nil
}
