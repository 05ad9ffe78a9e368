package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/trawl/trawl/tools/bench/report"
)

const (
	oneKeyConfig    = "tables: {lists: {kind: kvv, key: list, value: item, score: score}}"
	entriesPerBatch = 1000
)

// oneKey compares the CPU for as many entries on one key as the shop has items, with that for a tenth of them.
func (b *bench) oneKey(ctx context.Context) error {
	var ratios []float64
	b.out.Row("entries on one key", "CPU s of the node", "for a tenth of them")
	for range runs {
		tenth, err := fillOneKey(ctx, b.Items/10)
		if err != nil {
			return err
		}
		all, err := fillOneKey(ctx, b.Items)
		if err != nil {
			return err
		}
		b.out.Row(b.Items, fmt.Sprintf("%.2f", all.Seconds()), fmt.Sprintf("%.2f", tenth.Seconds()))
		ratios = append(ratios, float64(all)/float64(tenth))
	}
	b.out.Row()
	b.out.Figure("one_key_growth", report.Median(ratios))
	return nil
}

// fillOneKey returns a new node's CPU for some entries with random scores, and for the folds that they make due.
func fillOneKey(ctx context.Context, entries int) (time.Duration, error) {
	dir, err := os.MkdirTemp("", "trawl-bench-one-key")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	n, err := serveNew(ctx, dir, oneKeyConfig)
	if err != nil {
		return 0, err
	}
	defer n.Close()
	before, err := n.Usage()
	random := rand.New(rand.NewPCG(1, 9))
	for sent := 0; sent < entries && err == nil; {
		var lines []byte
		for end := min(entries, sent+entriesPerBatch); sent < end; sent++ {
			lines = fmt.Appendf(lines, `{"list":1,"item":%d,"score":%.9f}`+"\n", sent, random.Float64())
		}
		err = post(ctx, n.URL+"/v1/tables/lists/updates", lines)
	}
	if err == nil {
		err = awaitFolds(ctx, n, foldAfterUpdates)
	}
	if err != nil {
		return 0, err
	}
	after, err := n.Usage()
	return after.CPU - before.CPU, err
}
