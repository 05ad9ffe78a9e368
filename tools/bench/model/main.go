// Command model compares Trawl's scoring of a tree model with LightGBM's own batch predict, on one thread.
// Each side gets its candidates in the layout that it reads fastest, and times only its predict calls.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/trees"
)

const (
	treeCount      = 300
	leafCount      = 63
	featureCount   = 30
	candidateCount = 1000
	batchCount     = 20 // different ones, so that no branch predictor learns them
	roundCount     = 9
	tolerance      = 1e-9
)

// batch holds candidates, and LightGBM's predictions for them.
type batch struct {
	Columns     [][]float64
	Predictions []float64
}

func main() {
	python := flag.String("python", "python3", "a Python that has lightgbm")
	flag.Parse()
	if err := run(*python); err != nil {
		log.Fatal(err)
	}
}

func run(python string) error {
	folder, err := os.MkdirTemp("", "trawl-bench-model")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	fmt.Printf(
		"%d trees of %d leaves, %d features, %d candidates a call, one thread, medians of %d alternating rounds\n\n",
		treeCount, leafCount, featureCount, candidateCount, roundCount)
	lightGBM, err := startPeer(python, folder)
	if err != nil {
		return err
	}
	defer lightGBM.stop()
	model, batches, err := load(folder)
	if err != nil {
		return err
	}
	difference := largestDifference(model, batches)
	if !(difference <= tolerance) {
		return fmt.Errorf("a prediction differs from LightGBM's by %g, more than %g", difference, tolerance)
	}
	var ours, theirs []float64
	for range roundCount {
		seconds, err := lightGBM.time()
		if err != nil {
			return err
		}
		ours, theirs = append(ours, timeModel(model, batches)), append(theirs, seconds)
	}
	printResults(lightGBM.version, median(ours), median(theirs), difference)
	return nil
}

func load(folder string) (*trees.Model, []batch, error) {
	data, err := os.ReadFile(filepath.Join(folder, "batches.json"))
	if err != nil {
		return nil, nil, err
	}
	var batches []batch
	if err := json.Unmarshal(data, &batches); err != nil {
		return nil, nil, err
	}
	data, err = os.ReadFile(filepath.Join(folder, "model.txt"))
	if err != nil {
		return nil, nil, err
	}
	model, err := trees.Parse(data)
	return model, batches, err
}

func largestDifference(model *trees.Model, batches []batch) (largest float64) {
	out := make([]float64, candidateCount)
	for _, b := range batches {
		model.Predict(b.Columns, out)
		for row, got := range out {
			largest = max(largest, math.Abs(got-b.Predictions[row]))
		}
	}
	return largest
}

func timeModel(model *trees.Model, batches []batch) (seconds float64) {
	out := make([]float64, candidateCount)
	start := time.Now()
	for _, b := range batches {
		model.Predict(b.Columns, out)
	}
	return time.Since(start).Seconds()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func printResults(version string, ours, theirs, difference float64) {
	fmt.Printf("%-16s %10s %10s\n", "", "rows/s", "ms a call")
	row := func(name string, seconds float64) {
		fmt.Printf("%-16s %10.0f %10.2f\n", name, batchCount*candidateCount/seconds, 1000*seconds/batchCount)
	}
	row("Trawl", ours)
	row("LightGBM "+version, theirs)
	fmt.Printf("\nlargest difference in a prediction: %.2g\n\nlightgbm_ratio=%.2f\n", difference, theirs/ours)
}
