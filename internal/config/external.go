package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// Peer is another cluster, in which nodes of a DAG may run.
type Peer struct {
	ZooKeeper []string `yaml:"zookeeper" required:"true" doc:"The HOST:PORT of the ZooKeeper servers that it registers with."`
	Name      string   `yaml:"name" doc:"Its own cluster.name. Default: the name that it has here."`
	Token     string   `yaml:"token" doc:"Its admin token, best given as an environment variable."`
	TLS       bool     `yaml:"tls" doc:"Whether its nodes serve with TLS."`
	CA        string   `yaml:"ca" doc:"With tls, the PEM file of the authority to trust in place of the system's."`
}

// FeatureStore is Redis hashes, one for each id.
type FeatureStore struct {
	Redis  string           `yaml:"redis" required:"true" doc:"A redis:// or rediss:// URL, best given as an environment variable if it holds a password."`
	Key    string           `yaml:"key" required:"true" doc:"The key of a hash, with {id} where the id goes."`
	Fields map[string]Field `yaml:"fields" required:"true" doc:"The fields of a hash, by name. Others are ignored."`

	Cluster bool `yaml:"cluster" doc:"Whether the URL names a node of a Redis Cluster."`

	Decimal   string `yaml:"decimal" doc:"As for a table: the mark before the fraction of a number."`
	DateOrder string `yaml:"date_order" choices:"dmy,mdy" doc:"As for a table: the order of the parts of a date."`
	TimeUnit  string `yaml:"time_unit" choices:"s,ms,us" doc:"As for a table: the unit of a time that is given as a number."`

	Schema table.Schema `yaml:"-"`

	badURL error
}

// BadURL returns the error, with file and line, for a Redis setting that is not valid. Load does
// not judge it: only the Redis client knows its URLs, and package features asks that.
func (s *FeatureStore) BadURL() error { return s.badURL }

// IDMark is what a feature store's key has in place of the id.
const IDMark = "{id}"

// checkPeers also fills in their defaults.
func (c *Config) checkPeers(d *document) error {
	for _, name := range inFileOrder(d, "peers", c.Peers) {
		peer, path := c.Peers[name], "peers."+name
		peer.Name, peer.CA = cmp.Or(peer.Name, name), c.resolve(peer.CA)
		if err := cmp.Or(discovery.CheckName(name), discovery.CheckName(peer.Name)); err != nil {
			return d.wrong(path, err)
		}
		if err := discovery.CheckServers(peer.ZooKeeper); err != nil {
			return d.wrong(path+".zookeeper", err)
		}
		if peer.CA != "" && !peer.TLS {
			return d.wrongf(path+".ca", "an authority needs tls: true")
		}
	}
	return nil
}

// checkFeatureStores also fills in their schemas.
func (c *Config) checkFeatureStores(d *document) error {
	for _, name := range inFileOrder(d, "feature_stores", c.FeatureStores) {
		store, path := c.FeatureStores[name], "feature_stores."+name
		store.badURL = d.wrongf(path+".redis", "must be a URL such as redis://HOST or "+
			"redis://[USER]:PASSWORD@HOST:PORT/DB, with any special characters percent-encoded, and no DB in a Redis Cluster")
		switch {
		case strings.Count(store.Key, IDMark) != 1:
			return d.wrongf(path+".key", "must hold %s once, as in user:%[1]s", IDMark)
		case len(store.Fields) == 0:
			return d.wrongf(path+".fields", "there must be at least one field")
		}
		if err := (&spec.Options{Decimal: store.Decimal}).Validate(); err != nil {
			return d.wrong(path, err)
		}
		store.Schema.Kind = table.KV
		for _, field := range slices.Sorted(maps.Keys(store.Fields)) {
			f := store.Fields[field]
			typ, err := value.ParseType(f.Type)
			if err != nil {
				return d.wrong(path+".fields."+field, err)
			}
			if f.Language != "" {
				return d.wrong(path+".fields."+field+".language", errors.New("a feature store is not searched, so it has no language"))
			}
			store.Schema.Fields = append(store.Schema.Fields, table.Field{
				Name: field, Type: typ, Column: cmp.Or(f.Column, field), Split: f.Split,
			})
		}
		if err := (tableCheck{d, c, &Table{Schema: store.Schema}, path}).fields(); err != nil {
			return err
		}
	}
	return nil
}
