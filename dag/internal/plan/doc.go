// Package plan turns a DAG's text into a Plan, which package dag runs. In the order of the work:
//
//   - document.go, json.go and bindings.go parse a DAG and bind a request's parameters.
//   - compile.go compiles each node when something first names it. scope.go resolves names, and
//     subgraph.go expands templates. A fault ends the compilation through bailout.go.
//     budget.go bounds its time and memory.
//   - stored.go reads stored DAGs as templates. where.go adds a DAG's where to its recall nodes, and
//     cases.go finds the nodes that a switch can skip. spelling.go finds how a request's ids are to be
//     spelled. passes.go compiles again with what they find.
//   - tables.go collects a node's tables, and placement.go chooses a cluster that has them.
//   - arguments.go, inputs.go and expression.go hand an operator its arguments. columns.go follows
//     the types of columns, and outputs.go finds what the response returns.
//     features.go compiles a DAG's features where they are read, and log.go reads its log.
//     searching.go has the arguments and shard calls of search, sort and count.
//   - partition.go groups a peer cluster's nodes into fragments, and remoteplan.go tells the peer.
//     chain.go finds the nodes that run on every shard.
//   - plan.go and node.go hold the outcome, with each node's executor. cache.go keeps it.
package plan
