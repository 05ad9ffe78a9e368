package workload

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Layout is another way to store a shop's tables.
type Layout struct {
	Parts      int
	ItemsShard string // the setting shard of the table items: key or none
	OnlyItems  bool   // no other table, and no DAGs
}

// Variant is a shop in another layout: a folder within the shop's, with its own config and store.
type Variant struct {
	Built
	settings string
}

// Variant builds the shop's sources in a layout. A table is built again whenever the
// shop's own copy of it has changed.
func (b Built) Variant(ctx context.Context, l Layout) (Variant, error) {
	manifest, err := b.Manifest(ctx)
	if err != nil {
		return Variant{}, err
	}
	name, chosen := fmt.Sprintf("parts-%d-items-%s", l.Parts, l.ItemsShard), tables()
	chosen[0].settings += ", shard: " + l.ItemsShard
	if l.OnlyItems {
		name, chosen = name+"-alone", chosen[:1]
	}
	v := Variant{Built: Built{b.Shop, filepath.Join(b.Dir, name)}}
	v.settings = fmt.Sprintf("store: %q\ndags: %q\nparts: %d\ntables:\n",
		filepath.Join(v.Dir, "store"), filepath.Join(b.Dir, "dags"), l.Parts)
	for _, t := range chosen {
		v.settings += fmt.Sprintf("  %s: {source: %q, %s}\n", t.name, b.source(t), t.settings)
	}
	if err := os.MkdirAll(v.Dir, 0o777); err != nil {
		return v, err
	}
	if err := os.WriteFile(v.Config(), []byte(v.settings), 0o666); err != nil {
		return v, err
	}
	for _, t := range chosen {
		if err := Cached(filepath.Join(v.Dir, t.name), t.recipe(manifest), func() error {
			return v.build(ctx, t.name)
		}); err != nil {
			return v, fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	if l.OnlyItems {
		return v, nil
	}
	return v, Cached(filepath.Join(v.Dir, "dags"), fmt.Sprint(DAGs()), func() error { return v.build(ctx, "dags") })
}
