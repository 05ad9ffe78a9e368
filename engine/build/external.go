package build

import (
	"log/slog"

	"github.com/trawl/trawl/engine/internal/peers"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
)

// External is what the checks of DAGs need besides a release: feature stores, peer clusters and sharding.
type External struct {
	Stores  map[string]*table.Schema        `json:"stores,omitempty"`
	Peers   map[string]*table.CatalogSchema `json:"peers,omitempty"` // nil for one that did not answer
	Sharded []string                        `json:"sharded,omitempty"`
}

// fetchExternal asks the peers for their schemas, and warns of those that do not answer.
func fetchExternal(cfg *config.Config) (o External, warnings []string) {
	o = External{Stores: map[string]*table.Schema{}, Peers: map[string]*table.CatalogSchema{}}
	for name, store := range cfg.FeatureStores {
		o.Stores[name] = &store.Schema
	}
	for _, name := range cfg.TableNames() {
		if cfg.Cluster != nil && cfg.Cluster.Shards > 1 && cfg.Tables[name].Shard != "none" {
			o.Sharded = append(o.Sharded, name)
		}
	}
	for name := range cfg.Peers {
		o.Peers[name] = nil
	}
	const consequence = ", so the nodes that may run there were not checked"
	set, err := peers.Follow(cfg.Peers, slog.New(slog.DiscardHandler))
	if err != nil {
		return o, []string{err.Error() + consequence}
	}
	defer set.Close()
	set.Settle()
	for name, catalog := range set.Known().Catalogs {
		o.Peers[name] = catalog.Describe()
	}
	for _, trouble := range set.Troubles() {
		warnings = append(warnings, trouble+consequence)
	}
	return o, warnings
}

func (o External) addTo(catalog *table.Catalog) {
	catalog.Stores = (&table.CatalogSchema{Stores: o.Stores}).Catalog().Stores
	catalog.Sharded = o.Sharded
	catalog.Peers = &table.Peers{Catalogs: map[string]*table.Catalog{}}
	for name, schema := range o.Peers {
		catalog.Peers.Catalogs[name] = schema.Catalog()
	}
}

// withExternal returns the guard, now able to check the DAGs that reach beyond the release.
func (g *guard) withExternal(cfg *config.Config) *guard {
	g.config = cfg
	g.external, g.warnings = fetchExternal(cfg)
	return g
}
