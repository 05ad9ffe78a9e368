package table

import (
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// Catalog is what a DAG is checked and compiled against. It never changes, and
// plans are cached by its address, so releases that agree in all this share one.
type Catalog struct {
	Names   []string // of the tables; elsewhere a table is its index here
	Schemas []*Schema
	Aliases Aliases
	Models  map[string]Model
	DAGs    map[string]string // the stored ones, which others may use as templates
	Stores  map[string]FeatureStore
	Peers   *Peers   // may be nil
	Sharded []string // the tables that a cluster would split; only for checks, as a view knows its own
}

// Model scores candidates from their features.
type Model interface {
	Features() []string
	// Coder returns what turns a feature's values, of a type, into category codes; nil if they go in as numbers.
	Coder(feature int, t value.Type) (func(value.Value) float64, error)
	// Predict takes a column for each feature, with NaN for a missing value.
	Predict(features [][]float64, out []float64)
}

// Find is Index for a table that must be of one of the given kinds.
func (c *Catalog) Find(name string, kinds ...Kind) (int, error) {
	i := c.Index(name)
	if i < 0 {
		return 0, fault.Unknown("table", name, c.NamesAndAliases())
	}
	if kind := c.Schemas[i].Kind; !slices.Contains(kinds, kind) {
		needed := string(kinds[0])
		for _, other := range kinds[1:] {
			needed += " or " + string(other)
		}
		return 0, fault.Bad("table %q is %s, but a %s table is needed", name, kind, needed)
	}
	return i, nil
}

// View is every table of one release at one moment, pinned for one request.
type View interface {
	Catalog() *Catalog
	IDs() ids.Snapshot

	// Each takes the index in the catalog of a table of its kind.
	Rows(table int) Rows
	Lists(table int) Lists
	Vectors(table int) Vectors

	// Remote reports whether reading the table may wait on the network.
	Remote(table int) bool

	// DroppedUntil returns the latest now at which the table would have served something that a build or a fold, on any
	// shard, may have dropped as expired. It is math.MinInt64 if there is none.
	DroppedUntil(table int) int64

	// Unpin ends the request's use of the view.
	Unpin()
}
