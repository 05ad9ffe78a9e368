// Package engine runs Trawl inside a Go program, with no network between the caller and
// the tables. Requests, responses and updates are the JSON of the HTTP API.
//
// An [Engine] is a serving node without its ports. It owns the config's data_dir, follows
// new releases and Kafka topics in the background, and logs through [log/slog.Default].
//
// # The folder
//
// Only this package is a stable API. Below it is what the trawl command runs too, in the
// order in which data passes through:
//
//   - build reads the sources and publishes a release. It also rolls back and collects garbage.
//   - store keeps releases, immutable, in a folder or a bucket.
//   - node loads the current release, applies updates to it, folds them into checkpoints,
//     swaps to the next release, and runs each query on a view of one moment.
//   - monitor watches a node's queries: metrics, logs, kept traces and a recorded sample.
//   - server is the HTTP API.
//
// They share the packages of engine/internal:
//
//   - wal is the local log of updates, for tables that have no topic.
//   - kafka reads and writes the topics of the other tables.
//   - replay reads a stored update as the schema that accepted it meant it.
//   - position says how much of a log or a topic some parts already hold.
//   - datadir ties a data_dir to its store.
//   - features reads external feature stores, and peers calls other clusters.
//   - trace keeps recent debug traces, and console is the web page that shows them.
//   - served writes the served log, to files or a topic.
//   - invariants checks the order in which locks are taken.
package engine
