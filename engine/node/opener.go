package node

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// opener makes live tables from the files of the store and the checkpoints.
type opener struct {
	options     *Options
	life        context.Context
	store       *store.Store
	checkpoints *checkpoints
	topics      *topics
	external    *external
	filters     *index.FilterCache
	refs        *refCount
	deps        tableDeps
}

// openRelease opens what a manifest changes, beside the old release.
func (o *opener) openRelease(ctx context.Context, manifest *store.Manifest, old *release) (*release, error) {
	catalog, err := o.openCatalog(ctx, manifest, old)
	if err != nil {
		return nil, err
	}
	r := &release{
		name: releaseName(manifest.Release), manifest: manifest, catalog: catalog,
		tables: make([]*liveTable, len(catalog.Names)), dictionary: new(ids.Dictionary),
	}
	shared := old.sharedWith(manifest)
	for i, name := range catalog.Names {
		if t := shared.table(name); t != nil {
			r.tables[i], r.dictionary = t, old.dictionary
		}
	}
	numbered, err := o.loadIDs(ctx, r, old)
	if err != nil {
		return nil, err
	}
	for _, i := range loadOrder(catalog) {
		if name := catalog.Names[i]; r.tables[i] == nil {
			var numbers tableNumbers
			if numbered {
				numbers = r.numbersOf(name)
			}
			r.tables[i], err = o.openTable(ctx, name, manifest.Tables[name], r.dictionary, numbers)
			if err != nil {
				closeTables(r.without(old))
				return nil, fmt.Errorf("table %s: %w", name, err)
			}
		}
	}
	return r, nil
}

// openCatalog keeps the old catalog if it can, because plans are cached by its address.
func (o *opener) openCatalog(ctx context.Context, manifest *store.Manifest, old *release) (*table.Catalog, error) {
	if whole := manifest; o.options.Only != "" {
		manifest = manifest.Clone()
		maps.DeleteFunc(manifest.Tables, func(name string, _ store.Table) bool { return !whole.Selects(o.options.Only, name) })
	}
	sameSchema := func(a, b store.Table) bool { return reflect.DeepEqual(a.Schema, b.Schema) }
	sameTables := maps.EqualFunc(manifest.Tables, old.manifest.Tables, sameSchema) &&
		maps.Equal(manifest.Aliases, old.manifest.Aliases)
	if sameTables && maps.Equal(manifest.Models, old.manifest.Models) && maps.Equal(manifest.DAGs, old.manifest.DAGs) {
		return old.catalog, nil
	}
	catalog, err := o.store.Catalog(ctx, manifest)
	if err == nil {
		catalog.Stores = o.external.stores.ByName
	}
	return catalog, err
}

// openTable opens a table from its checkpoint or else its release, and starts to follow
// its topic. It has yet to catch up.
func (o *opener) openTable(
	ctx context.Context, name string, entry store.Table, dictionary *ids.Dictionary, numbers tableNumbers,
) (*liveTable, error) {
	held, err := o.heldParts(ctx, entry)
	if err != nil {
		return nil, err
	}
	t := newLiveTable(o.deps, name, entry, o.options.Config.Limits)
	t.held, t.sharded = held, o.splits(entry)
	t.dictionary = dictionary
	t.newest = func() store.Table {
		current, err := o.store.Current(o.life)
		if err != nil { // the table of that release will read the messages again
			return entry
		}
		return current.Tables[name]
	}
	if err := o.restore(ctx, t, numbers); err != nil {
		t.logger.Warn("ignoring a checkpoint, and replaying from the release instead", "table", name, "error", err)
	}
	if !t.state.held() {
		t.state, err = o.openStored(ctx, t, &checkpoint{Parts: slices.Clone(t.held), Dim: entry.Schema.Dim}, numbers)
		if err != nil {
			return nil, err
		}
	}
	t.life, t.stop = context.WithCancel(o.life)
	t.acceptsLoss = o.options.AcceptLoss
	if o.options.Role == OneShot {
		t.loadedAt = time.Now()
	}
	if err := t.checkLog(ctx, o.options); err != nil {
		t.close()
		return nil, err
	}
	if entry.Topic != "" {
		if err := t.follow(ctx, o.topics); err != nil {
			t.close()
			return nil, err
		}
	}
	return t, nil
}

// heldParts returns the parts of a table that belong on this node.
func (o *opener) heldParts(ctx context.Context, entry store.Table) ([]table.Part, error) {
	if !o.splits(entry) {
		return entry.Parts, nil
	}
	shards := o.options.Config.Cluster.Shards
	if table.CountParts(entry.Parts)%shards != 0 {
		return nil, fmt.Errorf("it was built with parts: %d, which %d shards cannot share; "+
			"build it again with a multiple of %[2]d", table.CountParts(entry.Parts), shards)
	}
	shard, err := o.options.Cluster.Shard(ctx)
	elsewhere := func(p table.Part) bool { return p.Number%shards != shard }
	return slices.DeleteFunc(slices.Clone(entry.Parts), elsewhere), err
}

func (o *opener) splits(entry store.Table) bool {
	return o.options.Cluster != nil && o.options.Config.Cluster.Shards > 1 && entry.Shard != "none"
}

// restore gives a table the state of its checkpoint, if it has one.
func (o *opener) restore(ctx context.Context, t *liveTable, numbers tableNumbers) error {
	c, err := o.checkpoints.read(t.name, checkpointBase(&t.entry, t.held))
	if c == nil {
		return err
	}
	state, err := o.openStored(ctx, t, c, numbers)
	if err == nil {
		t.state, t.position, t.order = state, c.Position, c.Order
	}
	return err
}

// openStored opens the files of a checkpoint, or of a release as one that has only parts.
func (o *opener) openStored(ctx context.Context, t *liveTable, c *checkpoint, numbers tableNumbers) (stateRef, error) {
	if err := o.locate(ctx, t, c.files()); err != nil {
		return stateRef{}, err
	}
	var delta *index.Delta
	if c.Delta != nil { // first, as a serving node may replace it while a command warms the parts
		var err error
		if delta, err = index.OpenDelta(ctx, &t.entry.Schema, *c.Delta); err != nil {
			return stateRef{}, err
		}
		defer delta.Close()
	}
	fetched, err := numbers.fetch(ctx, o.store, c.Parts)
	if err != nil {
		return stateRef{}, err
	}
	state, err := o.openFiles(ctx, t, &index.Built{Parts: c.Parts, Dim: c.Dim}, fetched)
	if err != nil || delta == nil {
		return state, err
	}
	if err := state.advance(func(s *index.Snapshot) (*index.Snapshot, error) { return s.ApplyDelta(ctx, delta) }); err != nil {
		state.release()
		return stateRef{}, err
	}
	return state, nil
}

// locate sets the paths of files that lie in the store or among the checkpoints. Opening checks
// their sections; a checkpoint's file must also be the one that it names.
func (o *opener) locate(ctx context.Context, t *liveTable, files []*table.Part) error {
	inRelease := among(t.entry.Parts)
	var stored []*table.Part
	var wanted []table.Part
	for _, file := range files {
		if inRelease(*file) {
			stored, wanted = append(stored, file), append(wanted, *file)
			continue
		}
		file.Path = o.checkpoints.partPath(t.name, *file)
		if err := index.Verify(ctx, *file); err != nil {
			return err
		}
	}
	fetched, err := o.store.Fetch(ctx, wanted)
	for i, file := range stored {
		file.Path = fetched[i].Path
	}
	return err
}

// openFiles opens parts that have their paths, under the table's dictionary.
func (o *opener) openFiles(ctx context.Context, t *liveTable, built *index.Built, numbers *index.Numbers) (stateRef, error) {
	schema := t.entry.Schema
	schema.Dim = built.Dim
	where, err := source.NewRowTest(&schema, t.entry.Options.Where, t.limits)
	if err != nil {
		return stateRef{}, err
	}
	snapshot, err := index.Open(ctx, index.OpenOptions{
		Schema: &schema, Parts: table.CountParts(t.entry.Parts), Files: built.Parts, Folded: built, Numbers: numbers,
		Times: table.TimesOf(&schema, t.entry.Parts),
		Disk:  t.entry.Mode == "disk" || o.options.OnDisk, Dictionary: t.dictionary, Cache: o.filters, Where: where,
	})
	if err != nil {
		return stateRef{}, err
	}
	return o.refs.adopt(snapshot), nil
}
