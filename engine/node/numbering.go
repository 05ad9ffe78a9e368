package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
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

// loadIDs puts the ids of a release's numbering into its dictionary, and returns their handles by number if
// any table may need them.
func (o *opener) loadIDs(ctx context.Context, r, old *release) ([]ids.Handle, error) {
	m := r.manifest
	if len(m.Numbering) == 0 || o.options.OnDisk || o.options.Only != "" {
		return nil, nil
	}
	digest, count := xxhash.New(), 0
	for i, t := range m.Numbering {
		if o.loads(m, i) {
			fmt.Fprintln(digest, t.IDs.SHA256)
			count += t.Count
		}
	}
	had, add := old.ids, r.dictionary.AddAll
	if r.dictionary != old.dictionary { // it is empty, and a numbering has no id twice
		had, add = loadedIDs{}, r.dictionary.AddDistinct
		r.dictionary.Reserve(count)
	}
	// With no table to open, only other shards need the ids.
	if !slices.Contains(r.tables, nil) && (o.options.Cluster == nil || had.Numbering != nil && had.Digest == digest.Sum64()) {
		r.ids = had
		return nil, nil
	}
	r.ids = loadedIDs{&ids.Numbering{Digest: digest.Sum64()}, map[store.Object]uint32{}}
	byNumber := slices.Repeat([]ids.Handle{index.NoHandle}, m.Numbering.Len())
	for i, rest := 0, byNumber; i < len(m.Numbering); i++ {
		t := m.Numbering[i]
		handles := rest[:t.Count]
		if rest = rest[t.Count:]; !o.loads(m, i) {
			continue
		}
		if start, loaded := had.starts[t.IDs]; loaded {
			for j := range handles {
				handles[j] = had.Handle(start + uint32(j))
			}
		} else if err := o.readIDs(ctx, t, add, handles); err != nil {
			return nil, fmt.Errorf("the ids of table %s: %w", t.Name, err)
		}
		r.ids.starts[t.IDs] = uint32(r.ids.Len())
		r.ids.Add(handles)
	}
	return byNumber, nil
}

func (o *opener) readIDs(ctx context.Context, t store.NumberedTable, add func([]string, []ids.Handle), handles []ids.Handle) error {
	files, err := o.store.Fetch(ctx, []table.Part{t.IDsFile()})
	if err != nil {
		return err
	}
	return index.LoadIDs(ctx, files[0], add, handles)
}

// tableNumbers is what a release's numbering has for one table. The zero value has nothing.
type tableNumbers struct {
	parts    []store.NumberedPart
	byNumber []ids.Handle
}

func numbersOf(m *store.Manifest, name string, byNumber []ids.Handle) tableNumbers {
	if byNumber == nil {
		return tableNumbers{}
	}
	return tableNumbers{m.Numbering.PartsOf(name), byNumber}
}

// fetch returns the numbers of those of some parts that have any, as the ones that a fold wrote do not.
func (n tableNumbers) fetch(ctx context.Context, from *store.Store, parts []table.Part) (*index.Numbers, error) {
	opened, numbers := among(parts), &index.Numbers{Files: map[string]table.Part{}, Handles: n.byNumber}
	wanted := slices.DeleteFunc(slices.Clone(n.parts), func(p store.NumberedPart) bool {
		return !opened(table.Part{Checksum: p.Part})
	})
	files := make([]table.Part, len(wanted))
	for i, p := range wanted {
		files[i] = p.File()
	}
	files, err := from.Fetch(ctx, files)
	for i, p := range wanted {
		numbers.Files[p.Part] = files[i]
	}
	return numbers, err
}
