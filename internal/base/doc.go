// Package base has no code of its own. Its packages know nothing of tables, DAGs or nodes, and
// import nothing of Trawl but each other.
//
//   - value: the types of fields, single values and columns.
//   - ids: how ids are ordered and hashed, and the handles that stand for them in a process.
//   - fault: the one error type that reaches users.
//   - limits: the bounds on what a request or a source row may ask for.
//   - arena: memory that is reused from request to request.
//   - pages: large arrays outside the Go heap, in huge pages.
//   - parallel: a loop spread over cores.
//   - pace: background work that gives way to requests.
//   - simd: the inner loops of vector search and of ranking, in Go and in assembly.
//   - trust: TLS configs from PEM files.
//   - bit: a bool as a number.
package base
