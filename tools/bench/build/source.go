package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/parquet-go/parquet-go"

	"github.com/trawl/trawl/tools/bench/report"
	"github.com/trawl/trawl/tools/bench/workload"
)

const (
	listLength = 100
	items      = 1_000_000
	// scatter is a prime above any count of users, so multiplying by it permutes them.
	scatter = 2_654_435_761
)

// events is a source in the order of a log: no two neighbouring rows have the same key.
type events struct{ entries, seed int }

type event struct {
	User  int64   `parquet:"user"`
	Item  int64   `parquet:"item"`
	Score float64 `parquet:"score"`
}

func (e events) users() int { return e.entries / listLength }

// at returns a row. Those of one user lie users() apart. Low items are popular.
func (e events) at(row int) event {
	random := rand.New(rand.NewPCG(uint64(e.seed), uint64(row)*scatter))
	rank := random.Float64()
	return event{int64(row % e.users() * scatter % e.users()), int64(rank * rank * rank * items), random.Float64()}
}

// best returns the top entry of the user of one of the first rows. Of a repeated item the last counts.
func (e events) best(row int) (top event) {
	last := map[int64]event{}
	for ; row < e.entries; row += e.users() {
		entry := e.at(row)
		last[entry.Item] = entry
	}
	for _, entry := range last {
		if entry.Score > top.Score {
			top = entry
		}
	}
	return top
}

// file returns the path of the source as Parquet, which is generated once.
func (e events) file() (string, error) {
	dir, err := report.CacheDir("build")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, fmt.Sprintf("events-%d-%d.parquet", e.entries, e.seed))
	return path, workload.Cached(path, fmt.Sprint(e.at(1), e.at(e.entries-1)), func() error { return e.write(path) })
}

func (e events) write(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	rows := parquet.NewGenericWriter[event](out, parquet.MaxRowsPerRowGroup(1<<20))
	var batch []event
	for row := 0; row < e.entries && err == nil; row++ {
		batch = append(batch, e.at(row))
		if len(batch) == 4096 || row == e.entries-1 {
			_, err = rows.Write(batch)
			batch = batch[:0]
		}
	}
	return errors.Join(err, rows.Close(), out.Flush(), file.Close())
}
