// Package tabletest builds real tables from rows in memory, for tests and benchmarks
// that run DAGs without a store or a node.
package tabletest

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// Table is a table to build.
type Table struct {
	Name   string
	Schema table.Schema
	Rows   []table.Row
}

// View is a table.View that any number of requests may use.
type View struct {
	Network  bool         // whether it claims that its tables are remote
	Unpinned atomic.Int64 // counts the calls of Unpin

	catalog    table.Catalog
	dictionary ids.Dictionary
	known      ids.Snapshot
	snapshots  []*index.Snapshot
}

// Build writes the tables under dir, in so many parts, and opens them.
func Build(dir string, parts int, disk bool, tables ...Table) (*View, error) {
	v := &View{catalog: table.Catalog{Models: map[string]table.Model{}}}
	for _, t := range tables {
		files, err := write(dir, parts, &t)
		if err != nil {
			return nil, err
		}
		snapshot, err := index.Open(context.Background(), index.OpenOptions{
			Schema: &t.Schema, Parts: parts, Files: files, Disk: disk, Dictionary: &v.dictionary,
		})
		if err != nil {
			return nil, err
		}
		v.catalog.Names, v.catalog.Schemas = append(v.catalog.Names, t.Name), append(v.catalog.Schemas, &t.Schema)
		v.snapshots = append(v.snapshots, snapshot)
	}
	v.known = v.dictionary.Snapshot()
	return v, nil
}

func write(dir string, parts int, t *Table) ([]table.Part, error) {
	dir, err := os.MkdirTemp(dir, t.Name)
	if err != nil {
		return nil, err
	}
	t.Schema.Duplicates = "last"
	builder, err := index.NewBuilder(index.BuildOptions{Output: index.Output{Dir: dir}, Schema: &t.Schema, Parts: parts})
	if err != nil {
		return nil, err
	}
	defer builder.Close()
	for i := range t.Rows {
		if err := builder.Add(&t.Rows[i], table.Origin{File: t.Name, Line: int64(i + 1)}); err != nil {
			return nil, err
		}
	}
	built, err := builder.Finish(context.Background())
	if err != nil {
		return nil, err
	}
	return built.Parts, nil
}

// Close unmaps the tables.
func (v *View) Close() {
	for _, snapshot := range v.snapshots {
		snapshot.Release()
	}
}

// Catalog implements table.View. Models may be added to it before the first request.
func (v *View) Catalog() *table.Catalog { return &v.catalog }

// IDs implements table.View.
func (v *View) IDs() ids.Snapshot { return v.known }

// Rows implements table.View.
func (v *View) Rows(t int) table.Rows { return v.snapshots[t].Rows() }

// Lists implements table.View.
func (v *View) Lists(t int) table.Lists { return v.snapshots[t].Lists() }

// Vectors implements table.View.
func (v *View) Vectors(t int) table.Vectors { return v.snapshots[t].Vectors() }

// Remote implements table.View.
func (v *View) Remote(int) bool { return v.Network }

// DroppedUntil implements table.View. Its tables are built at no time, and never folded.
func (v *View) DroppedUntil(t int) int64 { return v.snapshots[t].DroppedUntil(time.Time{}) }

// Unpin implements table.View.
func (v *View) Unpin() { v.Unpinned.Add(1) }
