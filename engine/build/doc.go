// Package build makes releases: it turns a config's sources, DAGs and models into the next one, and
// restores, checks and collects those in the store. Not a stable API.
//
// Run, in build.go, is a whole build. It picks what was named (names.go), lists the files (sources.go,
// files.go), writes each table's parts (table.go, or sourceless.go for a table that only updates
// fill), and publishes (publish.go) if the guards agree (guard.go, with external.go for what lies
// beyond the release, outage.go for what callers would lose, and mismatches.go for updates that a new
// schema cannot take). aliases.go and experiments.go check what they are named for.
// resume.go lets a build take over the parts of an interrupted one, and partitions.go the unchanged
// partitions of a table by date.
//
// A table that was built before must not lose its updates. position.go finds where they are replayed
// from, and rebuild.go keeps a table whose source is unchanged. Otherwise review.go replays them
// (history.go) over the old parts and the new (draft.go), conflicts.go refuses what would be lost
// or undone, and carry.go folds in what no replay would bring back. removal.go
// guards a table or a topic that goes. conversion.go and rewind.go take rows to a new schema, counts.go
// keeps an event from counting twice, and renewals.go keeps the expired rows that a replay needs.
//
// distributed.go, tasks.go and lines.go are the same build in steps, for a scheduler such as Spark.
// check.go, verify.go, rollback.go and gc.go are the commands of those names.
package build
