// Package operators holds the operators of a DAG. Not a stable API: programs use them through
// package engine, and docs/operators.md is their reference.
//
// Each operator is one file, named after it, with an op.Declaration: its arguments, its checks and
// how it runs. All, in operators.go, lists them.
//
//   - Recall finds candidates: items, get, list, x2i, search, ann and walk. count counts what search would find.
//   - Ranking filters, scores and orders them: filter, join, features, score, similarity, model,
//     normalize, sort and merge.
//   - The rest shape the page: cap, scatter, diversify, pin, layout, sample, switch and gather.
//
// The other files are what operators share:
//
//   - filterspec.go compiles where and exclude to a filterSpec, and prepares that as a filter for one
//     request. explain.go says why a candidate fails it.
//   - accumulator.go adds up the scores of an id in a fixed order, for x2i, walk and ann.
//   - fields.go turns a table's fields into columns, vectors.go forms query vectors, and groups.go
//     counts candidates by the value of an expression.
//   - selection.go is the rows that search and count take. firstrows.go keeps the first of them in a sort,
//     and totals.go has the exact totals of count.
//   - counts.go and partitions.go have what is particular to tables with counts and tables by date.
//
// internal/reference generates docs/operators.md and configs/dag.schema.json from the declarations.
// The tests compare each operator with a simple model, on one node, on shards and across clusters.
package operators
