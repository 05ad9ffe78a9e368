package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/trawl/trawl/tools/bench/workload"
)

// checkpointCase is as many updates as make a checkpoint due, of so many of a table's keys.
type checkpointCase struct {
	name, table string
	keys        int
	line        string // of a key and a number
}

// checkpoints prints how much a new node writes for each case.
func (b *bench) checkpoints(ctx context.Context) error {
	const price = `{"id":%d,"_op":"patch","price":%d.5}`
	b.out.Row("a checkpoint of", "MB", "MB of the table")
	for _, c := range []checkpointCase{
		{"prices of 1% of the items", "items", b.Items / 100, price},
		{"prices of any items", "items", b.Items, price},
		{"new entries in 2,000 lists", workload.X2ITables[0], 2000, `{"key":%d,"item":%[2]d,"score":%[2]d}`},
	} {
		d, err := deploy(ctx, b.Built, "")
		if err != nil {
			return err
		}
		err = b.checkpoint(ctx, d, c)
		if d.Close(); err != nil {
			return err
		}
	}
	b.out.Row()
	return nil
}

func (b *bench) checkpoint(ctx context.Context, d *deployment, c checkpointCase) error {
	random := rand.New(rand.NewPCG(1, 16))
	for range foldAfterUpdates / entriesPerBatch {
		var lines []byte
		for range entriesPerBatch {
			lines = fmt.Appendf(lines, c.line+"\n", 1+random.IntN(c.keys), 1+random.IntN(1000))
		}
		if err := post(ctx, d.URL+"/v1/tables/"+c.table+"/updates", lines); err != nil {
			return err
		}
	}
	if err := awaitFolds(ctx, d.Node, foldAfterUpdates); err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(d.DataDir(), "checkpoints", c.table, "*.trawl"))
	if err != nil || len(files) == 0 {
		return cmp.Or(err, errors.New("the checkpoint has no files"))
	}
	written := int64(0)
	for _, path := range files {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		written += info.Size()
	}
	release, err := d.store.Current(ctx)
	if err != nil {
		return err
	}
	_, _, whole := release.Tables[c.table].Size()
	b.out.Row(c.name, fmt.Sprintf("%.1f", float64(written)/1e6), fmt.Sprintf("%.1f", float64(whole)/1e6))
	return nil
}
