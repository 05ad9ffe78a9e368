// Package fb is what flatc makes of the two schemas. Its accessors check no bounds:
// read messages through package wire.
package fb

// The generator is flatc 25.12.19, the version of the Go library.
//go:generate flatc --go --gen-onefile --go-namespace fb ../../../sdk/trawl.fbs
//go:generate flatc --go --gen-onefile --go-namespace fb -I ../../../sdk cluster.fbs
//go:generate flatc --python --gen-onefile --no-python-gen-numpy -o ../../../sdk/python/src/trawl ../../../sdk/trawl.fbs
//go:generate gofmt -w trawl_generated.go cluster_generated.go
