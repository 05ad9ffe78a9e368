package source

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/formats"
)

// ErrNoFolder is the error of Latest for a file that lies in no folder of the kind named.
var ErrNoFolder = errors.New("lies in no folder")

// Latest returns the files that Options.Latest keeps: those of the newest folder, by each of its columns in turn.
func Latest(files []File, o Options) ([]File, error) {
	parser := newParser(o, limits.Default())
	for _, name := range o.Latest {
		cells := make([]cell.Cell, len(files))
		for i, file := range files {
			for _, column := range formats.FolderColumns(file.Name()) {
				if strings.EqualFold(column.Name, name) {
					cells[i] = column.Cell
				}
			}
			if cells[i].Kind == cell.Absent {
				return nil, fmt.Errorf("latest: %s %w named %s=…", file.Name(), ErrNoFolder, name)
			}
		}
		ages, err := folderOrder(&parser, cells)
		if err != nil {
			return nil, fmt.Errorf("latest: %s=%w", name, err)
		}
		var kept []File
		newest := slices.Max(append(ages, math.Inf(-1)))
		for i, file := range files {
			if ages[i] == newest {
				kept = append(kept, file)
			}
		}
		files = kept
	}
	return files, nil
}

// folderOrder ranks folders as times if all are such, else as numbers, else as text. Null is the oldest.
func folderOrder(parser *cell.Parser, cells []cell.Cell) ([]float64, error) {
	for _, t := range []value.Type{value.Time, value.Float} {
		ranks, fits := make([]float64, len(cells)), true
		for i := range cells {
			v, err := parser.Value(&cells[i], t, "")
			if _, notNumber := parser.Value(&cells[i], value.Float, ""); cell.IsAmbiguous(err) && notNumber != nil {
				return nil, fmt.Errorf("%s %w", cells[i].Text, err)
			}
			fits = fits && err == nil
			ranks[i] = v.Float()
			if v.IsNull() {
				ranks[i] = math.Inf(-1)
			}
		}
		if fits {
			return ranks, nil
		}
	}
	order := func(a, b cell.Cell) int { return strings.Compare(padNumbers(a.Text), padNumbers(b.Text)) }
	sorted, ranks := slices.SortedFunc(slices.Values(cells), order), make([]float64, len(cells))
	for i := range cells {
		rank, _ := slices.BinarySearchFunc(sorted, cells[i], order)
		ranks[i] = float64(rank)
	}
	return ranks, nil
}

var digits = regexp.MustCompile(`\d+`)

// padNumbers makes v9 sort before v10.
func padNumbers(text string) string {
	return digits.ReplaceAllStringFunc(text, func(n string) string { return fmt.Sprintf("%020s", n) })
}
