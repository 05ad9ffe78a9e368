package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/bench/workload"
	"github.com/trawl/trawl/tools/internal/load"
)

const (
	// The node may allocate this share of its table's size, but no less than it needs to start.
	memoryShare = 5
	leastMemory = 192 << 20
	readFor     = 10 * time.Second
)

// disk serves the large table under RLIMIT_DATA, which on Linux bounds all of a process's
// private writable memory, and so its heap. It leaves the page cache to the kernel.
func (b *bench) disk(ctx context.Context) error {
	if err := b.buildLarge(ctx); err != nil {
		return err
	}
	limit := max(b.large.bytes/memoryShare, leastMemory)
	limited := []string{"sh", "-c", `ulimit -d "$0" && exec "$@"`, strconv.FormatInt(limit>>10, 10)}
	node, err := workload.ServeUnder(ctx, limited, b.large.config)
	if err != nil {
		return err
	}
	defer node.Close()
	source := b.largeSource()
	read := load.Closed(ctx, workload.Callers(), readFor, func(ctx context.Context, n int) error {
		return checkList(ctx, node.Client, "t0", source, n%source.users())
	})
	if err := cmp.Or(ctx.Err(), read.Err()); err != nil {
		return errors.Join(err, errors.New(node.Log()))
	}
	b.report.Figure("disk_table_gib", float64(b.large.bytes)/gib)
	b.report.Figure("disk_memory_limit_gib", float64(limit)/gib)
	b.report.Figure("disk_table_over_limit", float64(b.large.bytes)/float64(limit))
	b.report.Figure("disk_lists_per_second", read.Rate())
	return nil
}

// checkList reads the whole list of a row's user, and compares its head with the source.
func checkList(ctx context.Context, client *sdk.Client, table string, source events, row int) error {
	want := source.best(row)
	answer, err := client.Query(ctx, sdk.Request{
		DAG: `{"params": {"user": {"type": "int"}}, "nodes": [{"id": "out", "op": "list", "table": "` + table +
			`", "key": "$user"}]}`,
		Params:  map[string]any{"user": want.User},
		Timeout: workload.LongTimeout,
	})
	if err != nil {
		return err
	}
	var list []struct {
		ID    string  `trawl:"id"`
		Score float64 `trawl:"score"`
	}
	if err := answer.Decode("out", &list); err != nil {
		return err
	}
	if len(list) == 0 || list[0].ID != strconv.FormatInt(want.Item, 10) || list[0].Score != want.Score {
		return fmt.Errorf("the list of user %d is %v, and should start with %+v", want.User, list, want)
	}
	return nil
}
