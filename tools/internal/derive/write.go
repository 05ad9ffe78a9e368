package derive

import (
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// pairRow is a row of history and of audience.
type pairRow struct {
	User   string  `parquet:"user"`
	Item   string  `parquet:"item"`
	Time   *int64  `parquet:"time,timestamp(microsecond)"`
	Weight float64 `parquet:"weight"`
}

type similarRow struct {
	Item      string  `parquet:"item"`
	Neighbour string  `parquet:"neighbour"`
	Score     float64 `parquet:"score"`
}

type popularRow struct {
	List  string  `parquet:"list"`
	Item  string  `parquet:"item"`
	Score float64 `parquet:"score"`
}

type vectorRow struct {
	ID     string    `parquet:"id"`
	Vector []float32 `parquet:"vector,list"`
}

func (met *interactions) pairRows(m matrix, timed bool) iter.Seq[pairRow] {
	return func(yield func(pairRow) bool) {
		for _, events := range m {
			for i, e := range events {
				row := pairRow{User: met.users[e.user], Item: met.items[e.item], Weight: e.weight}
				if timed {
					row.Time = &events[i].time
				}
				if !yield(row) {
					return
				}
			}
		}
	}
}

func (met *interactions) similarRows(similar [][]scored) iter.Seq[similarRow] {
	return func(yield func(similarRow) bool) {
		for item, list := range similar {
			for _, s := range list {
				if !yield(similarRow{met.items[item], met.items[s.item], s.score}) {
					return
				}
			}
		}
	}
}

func (met *interactions) popularRows(names []string, lists [][]scored) iter.Seq[popularRow] {
	return func(yield func(popularRow) bool) {
		for i, list := range lists {
			for _, s := range list {
				if !yield(popularRow{names[i], met.items[s.item], s.score}) {
					return
				}
			}
		}
	}
}

// vectorRows leaves out vectors of zeros, which have no direction.
func vectorRows(ids []string, v vectors) iter.Seq[vectorRow] {
	return func(yield func(vectorRow) bool) {
		for i, id := range ids {
			row := vectorRow{id, make([]float32, dimensions)}
			for d, x := range v.at(i) {
				row.Vector[d] = float32(x)
			}
			if slices.ContainsFunc(row.Vector, func(x float32) bool { return x != 0 }) && !yield(row) {
				return
			}
		}
	}
}

func writeParquet[Row any](out *folder, name string, rows iter.Seq[Row]) error {
	const batchRows, groupRows = 1024, 1 << 20
	return out.write("sources/"+name+".parquet", func(w io.Writer) error {
		writer := parquet.NewGenericWriter[Row](w, parquet.Compression(&parquet.Snappy),
			parquet.MaxRowsPerRowGroup(groupRows))
		batch := make([]Row, 0, batchRows)
		for row := range rows {
			batch = append(batch, row)
			if len(batch) == batchRows {
				if _, err := writer.Write(batch); err != nil {
					return err
				}
				batch = batch[:0]
			}
		}
		if _, err := writer.Write(batch); err != nil {
			return err
		}
		return writer.Close()
	})
}

// writeHoldout moves the latest events from the log to holdout.csv.
func writeHoldout(o Options, log *eventLog, out *folder, report *Report) error {
	all := len(log.events)
	held := log.holdOut(o.Holdout)
	if len(held) == 0 || len(held) == all {
		return fmt.Errorf("--holdout %v would keep out %d of the %d events; both sides need some",
			o.Holdout, len(held), all)
	}
	report.HeldOut = int64(len(held))
	if o.Time == "" {
		report.note("without --time, the events held out are the last rows of the log")
	}
	return out.write("holdout.csv", func(w io.Writer) error {
		rows := csv.NewWriter(w)
		_ = rows.Write([]string{"user", "item"}) // Error reports a failure of any Write
		for _, e := range held {
			_ = rows.Write([]string{log.users.ids[e.user], log.items.ids[e.item]})
		}
		rows.Flush()
		return rows.Error()
	})
}
