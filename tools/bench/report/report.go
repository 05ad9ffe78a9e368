// Package report prints a benchmark's results, and says where benchmarks keep what they fetch.
package report

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

// Report is a table for people followed by figures for programs. The zero value is empty.
type Report struct{ table, figures strings.Builder }

// Row adds a line to the table.
func (r *Report) Row(cells ...any) {
	for _, cell := range cells {
		fmt.Fprint(&r.table, cell, "\t")
	}
	r.table.WriteByte('\n')
}

// Figure adds a key=value line.
func (r *Report) Figure(key string, value float64) { fmt.Fprintf(&r.figures, "%s=%.3f\n", key, value) }

// Print writes the table and then the figures.
func (r *Report) Print(w io.Writer) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprint(aligned, r.table.String(), "\n", r.figures.String()); err != nil {
		return err
	}
	return aligned.Flush()
}

// CacheDir returns a folder, kept between runs, and creates it if need be.
func CacheDir(name string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "trawl-bench", name)
	return dir, os.MkdirAll(dir, 0o755)
}

// Median returns the middle of some samples.
func Median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
