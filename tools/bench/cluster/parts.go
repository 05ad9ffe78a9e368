package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trawl/trawl/tools/bench/workload"
)

// ratios compares two and eight shards, of one part each, with one node.
func (b *bench) ratios(ctx context.Context) error {
	r, err := b.newRace(ctx, b.items)
	if err != nil {
		return err
	}
	defer r.close()
	for _, shards := range []int{2, 8} {
		if err := r.enter(ctx, workload.Layout{Parts: shards, ItemsShard: "none"}, shards); err != nil {
			return err
		}
	}
	if err := r.run(ctx, b.round, &b.out, fmt.Sprintf("%d items, a part for each shard", b.items)); err != nil {
		return err
	}
	two, eight := r.clusters[0], r.clusters[1]
	b.out.Figure("shard_cpu_ratio", two.CPUOver(r.single))
	b.out.Figure("shard8_cpu_ratio", eight.CPUOver(r.single))
	b.out.Figure("shard8_calls", eight.calls)
	b.out.Figure("one_node_ms", 1000*r.single.Median().CPU().Seconds())
	b.out.Figure("shard_ms", 1000*two.Median().CPU().Seconds())
	b.out.Figure("shard8_ms", 1000*eight.Median().CPU().Seconds())
	if err := b.memory(ctx, r); err != nil {
		return err
	}
	return b.sizes(ctx, r.node)
}

// scaling serves one set of parts from ever more shards. A cluster of one shard shows what
// the parts cost by themselves, as each has an ANN index of its own.
func (b *bench) scaling(ctx context.Context) error {
	const parts = 8
	r, err := b.newRace(ctx, b.scalingItems)
	if err != nil {
		return err
	}
	defer r.close()
	if err := r.enter(ctx, workload.Layout{Parts: parts, ItemsShard: "none"}, b.scalingShards...); err != nil {
		return err
	}
	several := slices.DeleteFunc(slices.Clone(b.scalingShards), func(shards int) bool { return shards == 1 })
	if err := r.enter(ctx, workload.Layout{Parts: parts, ItemsShard: "key"}, several...); err != nil {
		return err
	}
	if err := r.run(ctx, b.round/2, &b.out, fmt.Sprintf("%d items, %d parts", b.scalingItems, parts)); err != nil {
		return err
	}
	if i := slices.Index(several, parts); i >= 0 {
		b.out.Figure("sharded_items_calls", r.clusters[len(b.scalingShards)+i].calls)
	}
	return nil
}

// memory compares the larger shard with the one node, after their load. What they take for
// the sharded tables is all that they take beyond an idle node that holds items alone.
func (b *bench) memory(ctx context.Context, r *race) error {
	variant, err := r.shop.Variant(ctx, workload.Layout{Parts: 1, ItemsShard: "key", OnlyItems: true})
	if err != nil {
		return err
	}
	bare, err := workload.Serve(ctx, variant.Config())
	if err != nil {
		return err
	}
	defer bare.Close()
	base, errBase := largestResident(bare)
	whole, errWhole := largestResident(r.node)
	shard, errShard := largestResident(r.clusters[0].Nodes...)
	if err := errors.Join(errBase, errWhole, errShard); err != nil {
		return err
	}
	b.out.Row("a node that holds", "resident MiB", "beyond items")
	b.out.Row("items alone", base>>20, "")
	b.out.Row("every table", whole>>20, (whole-base)>>20)
	b.out.Row("the larger of 2 shards", shard>>20, (shard-base)>>20)
	b.out.Row()
	b.out.Figure("shard_memory_ratio", float64(shard-base)/float64(whole-base))
	return nil
}

func largestResident(nodes ...*workload.Node) (largest int64, err error) {
	for _, n := range nodes {
		usage, err := n.Usage()
		if err != nil {
			return 0, err
		}
		largest = max(largest, usage.Resident)
	}
	return largest, nil
}

// sizes reports the memory of a row or a list entry, from which other shops can be sized.
func (b *bench) sizes(ctx context.Context, n *workload.Node) error {
	status, err := n.Status(ctx)
	if err != nil {
		return err
	}
	b.out.Row("table", "rows or entries", "bytes each, in files and beside them")
	for _, t := range status.Tables {
		b.out.Row(t.Name, t.Entries, fmt.Sprintf("%.1f", float64(t.Bytes+t.MemoryBytes)/float64(t.Entries)))
	}
	b.out.Row()
	return nil
}
