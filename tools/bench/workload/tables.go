package workload

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// ItemRow is a row of the source of items, and an update to it.
type ItemRow struct {
	ID       int     `parquet:"id" json:"id"`
	Title    string  `parquet:"title" json:"title"`
	Category string  `parquet:"category,dict" json:"category"`
	Brand    string  `parquet:"brand,dict" json:"brand"`
	Price    float64 `parquet:"price" json:"price"`
	Stock    int     `parquet:"stock" json:"stock"`
	CTR      float64 `parquet:"ctr" json:"ctr"`
	Quality  float64 `parquet:"quality" json:"quality"`
}

// EntryRow is the same for every kvv table.
type EntryRow struct {
	Key   string  `parquet:"key,dict" json:"key"`
	Item  int     `parquet:"item" json:"item"`
	Score float64 `parquet:"score" json:"score"`
}

// VectorRow is the same for item_vectors and user_vectors.
type VectorRow struct {
	ID     int       `parquet:"id" json:"id"`
	Vector []float32 `parquet:"vector,list" json:"vector"`
}

// ItemRow returns an item as its source has it.
func (g *Generator) ItemRow(item int) ItemRow {
	i := g.Item(item)
	return ItemRow{
		item, i.Title, CategoryName(i.Category), BrandName(i.Brand), float64(i.Cents) / 100, i.Stock, float64(i.CTR),
		float64(i.Quality),
	}
}

// table is a table's settings in trawl.yaml, and the writer of its source.
type table struct {
	name, settings string
	write          func(*Generator, io.Writer) error
}

const (
	listSettings   = "kind: kvv, key: key, value: item, score: score"
	vectorSettings = "kind: dense, key: id, vector: vector, metric: cosine"
)

func tables() []table {
	all := []table{
		{"items", "kind: kv, key: id, invert: [stock], fields: {title: string, category: string, brand: string, " +
			"price: float, stock: int, ctr: float, quality: float}",
			func(g *Generator, w io.Writer) error {
				return writeRows(w, g.Items, func(item int) []ItemRow { return []ItemRow{g.ItemRow(item)} })
			}},
		{"item_vectors", vectorSettings + ", ann: ivf", func(g *Generator, w io.Writer) error {
			return writeRows(w, g.Items, func(item int) []VectorRow { return []VectorRow{{item, g.ItemVector(item)}} })
		}},
		{"user_vectors", vectorSettings, func(g *Generator, w io.Writer) error {
			return writeRows(w, g.Users(), func(user int) []VectorRow {
				return []VectorRow{{user, g.UserVector(user)}}
			})
		}},
		{"history", listSettings + ", keep: " + strconv.Itoa(longestHistory), func(g *Generator, w io.Writer) error {
			return writeRows(w, g.Users(), func(user int) []EntryRow {
				return entryRows(strconv.Itoa(user), g.History(user))
			})
		}},
		{"popular", listSettings, func(g *Generator, w io.Writer) error {
			return writeRows(w, 1, func(int) []EntryRow { return entryRows("all", g.Popular()) })
		}},
	}
	for i, name := range X2ITables {
		all = append(all, table{name, listSettings + ", keep: " + strconv.Itoa(longestList),
			func(g *Generator, w io.Writer) error {
				return writeRows(w, g.Items, func(item int) []EntryRow {
					return entryRows(strconv.Itoa(item), g.Neighbours(i, item))
				})
			}})
	}
	return all
}

func configText(of []table) string {
	var text strings.Builder
	text.WriteString("tables:\n")
	for _, t := range of {
		fmt.Fprintf(&text, "  %s: {source: sources/%[1]s.parquet, %s}\n", t.name, t.settings)
	}
	return text.String()
}

func entryRows(key string, list []Entry) []EntryRow {
	rows := make([]EntryRow, len(list))
	for i, e := range list {
		rows[i] = EntryRow{key, e.Item, e.Score}
	}
	return rows
}

// writeRows writes the rows of the keys from 1 to last as Parquet.
func writeRows[Row any](w io.Writer, last int, rowsOf func(key int) []Row) (err error) {
	writer := parquet.NewGenericWriter[Row](w, parquet.MaxRowsPerRowGroup(1<<18),
		parquet.CreatedBy("trawl-bench", "1", "")) // the default differs between programs, which would spoil the cache
	var batch []Row
	for key := 1; key <= last && err == nil; key++ {
		batch = append(batch, rowsOf(key)...)
		if len(batch) >= 1024 || key == last {
			_, err = writer.Write(batch)
			batch = batch[:0]
		}
	}
	return errors.Join(err, writer.Close())
}
