// Package tools has no code of its own. Its folders are the trawl command and what measures and
// tests Trawl as a whole. No other top-level folder imports them.
//
// The command:
//
//   - trawl is its main package.
//   - internal/cli has a file for each subcommand. The larger ones do their work in a package beside
//     it: dataset, demo, derive, eval, load (for trawl bench) and replay.
//   - spark is a job that spreads a build over machines with trawl step.
//
// Measuring and testing, through the real binary where they can:
//
//   - bench holds the benchmarks. It is a module of its own, so that what Trawl is compared with is
//     no dependency of Trawl.
//   - clients installs the clients for other languages, and holds them to what HTTP answers.
//   - cluster starts a sharded cluster on one machine, and runs the conformance scenarios on it.
//   - soak checks a cluster against a model through updates, swaps and kills.
//   - faults runs commands on a failing disk, on damaged files and at their limits.
//
// The .mk files here and in bench are targets that the Makefile includes.
package tools
