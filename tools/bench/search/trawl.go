package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/bench/workload"
)

const trawlConfig = `tables:
  orders:
    kind: kv
    source: ../orders.jsonl
    key: id
    time_unit: s
    fields: {member: string, at: time, status: string, category: string, total: float, title: text}
    invert: [member, at, status, category, title]
`

const pageFields = `"fields": ["orders.at", "orders.status", "orders.total"]`

var trawlDAGs = map[string]string{
	latest: `{"params": {"member": {"type": "string"}}, ` + pageFields + `, "nodes": [
		{"id": "page", "op": "search", "table": "orders", "where": "orders.member == $member",
		 "sort": [{"by": "orders.at", "order": "desc"}], "limit": 20}]}`,
	words: `{"params": {"text": {"type": "string"}, "status": {"type": "string"}, "since": {"type": "int"}}, ` + pageFields + `, "nodes": [
		{"id": "page", "op": "search", "table": "orders", "field": "title", "text": "$text", "match": "all",
		 "where": "orders.status == $status && orders.at >= $since", "limit": 20}]}`,
	facets: `{"params": {"text": {"type": "string"}, "since": {"type": "int"}}, "outputs": ["category", "status"], "nodes": [
		{"id": "category", "op": "count", "table": "orders", "field": "title", "text": "$text",
		 "where": "orders.at >= $since", "by": "orders.category"},
		{"id": "status", "op": "count", "table": "orders", "field": "title", "text": "$text",
		 "where": "orders.at >= $since", "by": "orders.status"}]}`,
}

// buildTrawl makes a new store in dir, and returns the CPU that it took.
func buildTrawl(ctx context.Context, dir string) (time.Duration, error) {
	binary, err := workload.Binary()
	err = errors.Join(err, os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, "dags"), 0o777),
		os.WriteFile(filepath.Join(dir, "trawl.yaml"), []byte(trawlConfig), 0o666))
	for name, text := range trawlDAGs {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "dags", name+".json"), []byte(text), 0o666))
	}
	if err != nil {
		return 0, err
	}
	command := exec.CommandContext(ctx, binary, "build")
	command.Dir, command.Stderr = dir, os.Stderr
	if err := command.Run(); err != nil {
		return 0, fmt.Errorf("trawl build: %w", err)
	}
	return command.ProcessState.UserTime() + command.ProcessState.SystemTime(), nil
}

func askTrawl(ctx context.Context, client *sdk.Client, kind string, q question) (answer, error) {
	params := map[string]any{"text": q.word, "since": q.since.Unix()}
	switch kind {
	case latest:
		params = map[string]any{"member": q.member}
	case words:
		params["text"], params["status"] = q.words, q.status
	}
	response, err := client.Query(ctx, sdk.Request{Stored: kind, Params: params, Timeout: workload.LongTimeout})
	if err != nil {
		return answer{}, err
	}
	if kind == facets {
		return readCounts(response)
	}
	var page []struct {
		ID     string    `trawl:"id"`
		At     time.Time `trawl:"orders.at"`
		Status string    `trawl:"orders.status"`
		Total  float64   `trawl:"orders.total"`
	}
	err = response.Decode("page", &page)
	a := answer{rows: make([]row, len(page))}
	for i, o := range page {
		id, _ := strconv.ParseInt(o.ID, 10, 64) // a 0 would differ from the peer's
		a.rows[i] = row{id, o.At.Unix(), o.Status, o.Total}
	}
	return a, err
}

func readCounts(response *sdk.Response) (answer, error) {
	a := answer{counts: map[string]int{}}
	for _, facet := range []string{"category", "status"} {
		var values []struct {
			ID    string  `trawl:"id"`
			Score float64 `trawl:"score"`
		}
		if err := response.Decode(facet, &values); err != nil {
			return a, err
		}
		for _, v := range values {
			a.counts[v.ID] = int(v.Score)
		}
	}
	return a, nil
}
