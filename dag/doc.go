// Package dag runs requests: it finds each one's plan, runs the plan's nodes on a few workers,
// and gathers the answer. It knows nothing of table formats or of any one operator.
// Not a stable API: programs use it through package engine.
//
// A request goes through these files:
//
//   - runner.go admits it and gets its plan, which compile.go makes if it is new. shares.go has its DAG's
//     weight and rate. inflight.go counts it until its last node ends.
//   - run.go holds its state, and hands each node to the executor that the plan chose.
//     memory.go has its arenas, and pace.go has its long work give way. coroutine.go lets a node leave its
//     worker while it waits for other shards.
//   - execute.go runs one node here, with its when, timeout, offset and limit. choice.go skips it
//     if no switch chooses it.
//   - scan.go and chain.go send work to the shards, and peer.go to peer clusters. fragment.go
//     runs such work on the server that receives it. output.go encodes the candidates that travel.
//     summary.go asks each shard for its totals, and partial.go marks what a missing shard leaves unchecked.
//   - result.go gathers the response, trace.go and observer.go tell what each node did, and
//     why.go explains what became of an id. why_summary.go sums that up. logged.go picks requests for the served log.
//
// The sub-folders:
//
//   - op is what an operator is written against.
//   - batch is the candidates on an edge.
//   - remote is a fragment and its result, as shards and peer clusters exchange them.
//   - internal/plan parses, checks, expands, places and caches plans.
//   - internal/explain words the answer to why.
//   - internal/sched is the workers.
package dag
