package node

import (
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// number gives a release the numbering by which its shards exchange ids: the keys that the build wrote to the kv tables
// that every node keeps in memory, in order. It reads the release's files and no checkpoint, so it is the same on every
// node, whatever that has served or folded before.
func (o *opener) number(ctx context.Context, r, old *release) error {
	var numbered []string
	digest, anySharded := xxhash.New(), false
	for _, name := range r.catalog.Names {
		entry := r.manifest.Tables[name]
		if o.splits(entry) {
			anySharded = true
		} else if entry.Schema.Kind == table.KV && entry.Mode != "disk" && entry.Schema.Partition == nil {
			numbered = append(numbered, name)
			for _, part := range entry.Parts {
				fmt.Fprintln(digest, name, part.Checksum)
			}
		}
	}
	if !anySharded {
		return nil
	}
	if r.dictionary == old.dictionary && old.numbering != nil && old.numbering.Digest == digest.Sum64() {
		r.numbering = old.numbering
		return nil
	}
	r.numbering = &ids.Numbering{Digest: digest.Sum64()}
	for _, name := range numbered {
		if err := o.numberKeys(ctx, r, r.manifest.Tables[name]); err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
	}
	return nil
}

func (o *opener) numberKeys(ctx context.Context, r *release, entry store.Table) error {
	files, err := o.store.Fetch(ctx, entry.Parts)
	if err != nil {
		return err
	}
	return index.NumberKeys(ctx, index.OpenOptions{
		Schema: &entry.Schema, Parts: table.CountParts(entry.Parts), Files: files, Dictionary: r.dictionary, Cache: o.filters,
	}, r.numbering)
}
