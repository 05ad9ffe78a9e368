package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/trawl/trawl/internal/query"
)

// printPlan shows the answer to a request that only asked to explain.
func (p *printer) printPlan(response []byte) error {
	var answer struct{ Trace query.Trace }
	if err := json.Unmarshal(response, &answer); err != nil {
		return fmt.Errorf("the answer is not that of a trawl node: %w", err)
	}
	type planned struct {
		ID      string   `json:"id"`
		Op      string   `json:"op"`
		Inputs  []string `json:"inputs"`
		Reads   []string `json:"reads,omitempty"`
		Tables  []string `json:"tables,omitempty"`
		Cluster string   `json:"cluster,omitempty"`
		Call    int      `json:"call,omitempty"`
	}
	var nodes []planned
	var g grid
	g.add("NODE", "OP", "IN", "READS", "TABLES", "RUNS IN")
	for _, n := range answer.Trace.Nodes {
		runsIn := "this cluster"
		if n.Call > 0 {
			runsIn = fmt.Sprintf("%s, call %d", n.Cluster, n.Call)
		} else if n.Cluster != "" {
			runsIn = n.Cluster
		}
		g.add(n.ID, n.Op, strings.Join(n.Inputs, ", "), strings.Join(n.Reads, ", "),
			strings.Join(n.Tables, ", "), runsIn)
		nodes = append(nodes, planned{n.ID, n.Op, n.Inputs, n.Reads, n.Tables, n.Cluster, n.Call})
	}
	return p.print(map[string]any{"nodes": nodes}, func(w io.Writer) { g.write(w) })
}
