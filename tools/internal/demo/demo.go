package demo

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trawl/trawl/tools/internal/derive"
)

// marker tells the demo's folder from one that holds someone's own work.
const marker = "SYNTHETIC.txt"

const markerText = "trawl demo made up this shop. Its products, brands, customers and purchases are synthetic.\n"

// Prepare writes the shop to a folder that is new, empty or the demo's own, and
// derives a deployment there. A catalogue, log, config or DAG that exists is kept.
func Prepare(ctx context.Context, dir string) (*derive.Report, error) {
	if err := claim(dir); err != nil {
		return nil, err
	}
	s := newShop()
	items, purchases := filepath.Join(dir, "items.csv"), filepath.Join(dir, "purchases.csv")
	if err := errors.Join(writeOnce(items, s.items), writeOnce(purchases, s.purchases)); err != nil {
		return nil, err
	}
	return derive.Run(ctx, derive.Options{
		Events: []string{purchases}, User: "user", Item: "item", Time: "time", Items: items,
		Similarity: derive.DefaultSimilarity, Neighbours: derive.DefaultNeighbours, Out: dir,
	})
}

func claim(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	path := filepath.Join(dir, marker)
	if text, err := os.ReadFile(path); err == nil && string(text) == markerText {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s holds files that are not the demo's, such as %s; give --dir a new or empty folder",
			dir, entries[0].Name())
	}
	return os.WriteFile(path, []byte(markerText), 0o666)
}

func writeOnce(path string, rows [][]string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(rows); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}
