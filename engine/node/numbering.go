package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/table"
)

// loadedIDs is the ids that a node has loaded from its release's numbering. That is the same on every node of a
// cluster, whatever it has served or folded before, so shards exchange ids by their places in it.
type loadedIDs struct {
	*ids.Numbering
	starts map[store.Object]uint32 // of each file's ids
}

// loads reports whether the node loads the ids of a table of the numbering. Of a sharded table it holds only its share,
// unless lists name most of them anyway.
func (o *opener) loads(m *store.Manifest, i int) bool {
	t := m.Numbering[i]
	return t.Count > 0 && (!o.splits(m.Tables[t.Name]) || m.Numbering.IsListed(i))
}

// loadIDs puts the ids of a release's numbering into its dictionary. It reports whether tables can be opened by them.
func (o *opener) loadIDs(ctx context.Context, r, old *release) (bool, error) {
	m := r.manifest
	if len(m.Numbering) == 0 || o.options.OnDisk || o.options.Only != "" {
		return false, nil
	}
	var wanted []store.NumberedTable
	digest, count := xxhash.New(), 0
	for i, t := range m.Numbering {
		if o.loads(m, i) {
			fmt.Fprintln(digest, t.IDs.SHA256)
			wanted, count = append(wanted, t), count+t.Count
		}
	}
	had, add := old.ids, r.dictionary.AddAll
	if r.dictionary != old.dictionary { // it is empty, and a numbering has no id twice
		had, add = loadedIDs{}, r.dictionary.AddDistinct
		r.dictionary.Reserve(count)
	}
	same := had.Numbering != nil && had.Digest == digest.Sum64()
	if same || o.options.Cluster == nil && !slices.Contains(r.tables, nil) { // only a table to open or a shard needs them
		r.ids = had
		return same, nil
	}
	r.ids = loadedIDs{&ids.Numbering{Digest: digest.Sum64(), Room: count}, map[store.Object]uint32{}}
	for _, t := range wanted {
		r.ids.starts[t.IDs] = uint32(r.ids.Len())
		var err error
		if start, loaded := had.starts[t.IDs]; loaded {
			err = r.ids.AddFrom(had.Numbering, start, t.Count, func() error { return pace.Step(ctx) })
		} else {
			err = o.readIDs(ctx, t, add, r.ids.Numbering)
		}
		if err != nil {
			return false, fmt.Errorf("the ids of table %s: %w", t.Name, err)
		}
	}
	return true, nil
}

func (o *opener) readIDs(ctx context.Context, t store.NumberedTable, add func([]string, []ids.Handle), to *ids.Numbering) error {
	files, err := o.store.Fetch(ctx, []table.Part{t.IDsFile()})
	if err != nil {
		return err
	}
	return index.LoadIDs(ctx, files[0], add, to)
}

// tableNumbers is what a release's numbering has for one table. The zero value has nothing.
type tableNumbers struct {
	index.Numbers // with no Files yet
	parts         []store.NumberedPart
}

// numbersOf is for a release whose ids have been loaded.
func (r *release) numbersOf(name string) tableNumbers {
	n, first := tableNumbers{index.Numbers{Loaded: r.ids.Numbering}, r.manifest.Numbering.PartsOf(name)}, 0
	for _, t := range r.manifest.Numbering {
		if start, loaded := r.ids.starts[t.IDs]; loaded {
			n.Ranges = append(n.Ranges, index.NumberRange{First: uint32(first), Count: uint32(t.Count), LoadedAt: start})
		}
		first += t.Count
	}
	return n
}

// fetch returns the numbers of those of some parts that have any, as the ones that a fold wrote do not.
func (n tableNumbers) fetch(ctx context.Context, from *store.Store, parts []table.Part) (*index.Numbers, error) {
	wanted := numbersFor(n.parts, parts)
	files := make([]table.Part, len(wanted))
	for i, p := range wanted {
		files[i] = p.File()
	}
	files, err := from.Fetch(ctx, files)
	n.Files = map[string]table.Part{}
	for i, p := range wanted {
		n.Files[p.Part] = files[i]
	}
	return &n.Numbers, err
}

// numbersFor returns those of a table's numbers that are of some parts.
func numbersFor(all []store.NumberedPart, parts []table.Part) []store.NumberedPart {
	held := among(parts)
	return slices.DeleteFunc(slices.Clone(all), func(p store.NumberedPart) bool { return !held(table.Part{Checksum: p.Part}) })
}
