package derive

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/trawl/trawl/tools/internal/eval"
)

// pairRow is a row of history and of audience.
type pairRow struct {
	User   string  `parquet:"user"`
	Item   string  `parquet:"item"`
	Time   int64   `parquet:"time,timestamp(microsecond)"`
	Weight float64 `parquet:"weight"`
}

// similarRow is a row of similar and of linear.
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

// tuningRow is the one row of the table tuning. As a source, it follows each run, which the DAG does not.
type tuningRow struct {
	DAG         string  `parquet:"dag"`
	Linear      float64 `parquet:"linear"`
	Related     float64 `parquet:"related"`
	Near        float64 `parquet:"near"`
	Latest      float64 `parquet:"latest"`
	Trending    float64 `parquet:"trending"`
	Decay       float64 `parquet:"decay"`
	WeightPower float64 `parquet:"weight_power"`
	Unit        float64 `parquet:"unit"`
	SlotsAfter  int64   `parquet:"slots_after,timestamp(microsecond)"`
}

func writeSources(met *interactions, f *feed, out *folder) error {
	popular := [][]scored{ranked(usersOfEach(met.byUser.liked(), len(met.items))), f.trending}
	for item, neighbours := range f.similar {
		if len(neighbours) == 0 { // nothing is known of its place, so its vector is noise
			clear(f.vectors.at(item))
		}
	}
	return errors.Join(
		writeParquet(out, "history", met.pairRows(met.byUser)),
		writeParquet(out, "audience", met.pairRows(group(met.byUser, len(met.items), itemOf))),
		writeParquet(out, "linear", met.linearRows(f)),
		writeParquet(out, "similar", met.similarRows(f.similar)),
		writeParquet(out, "popular", met.popularRows([]string{"all", "recent"}, popular)),
		writeParquet(out, "item_vectors", vectorRows(met.items, f.vectors)),
		writeParquet(out, "user_vectors", vectorRows(met.users, f.userVectors)),
		writeParquet(out, "tuning", slices.Values([]tuningRow{f.tuningRow()})),
	)
}

func (f *feed) tuningRow() tuningRow {
	return tuningRow{
		DAG: "feed", Linear: f.multipliers[linear], Related: f.multipliers[related], Near: f.multipliers[near],
		Latest: f.multipliers[latest], Trending: f.multipliers[trending],
		Decay: f.tuning.Decay, WeightPower: f.tuning.WeightPower, Unit: f.unit, SlotsAfter: f.slotsAfter,
	}
}

func (met *interactions) linearRows(f *feed) iter.Seq[similarRow] {
	return func(yield func(similarRow) bool) {
		for item, links := range f.linear {
			for _, l := range links {
				score := float32(float64(l.weight) * f.boosts[l.item]) // which a table keeps in half the room
				if !yield(similarRow{met.items[item], met.items[l.item], float64(score)}) {
					return
				}
			}
		}
	}
}

func (met *interactions) pairRows(m matrix) iter.Seq[pairRow] {
	return func(yield func(pairRow) bool) {
		for _, events := range m {
			for _, e := range events {
				if !yield(pairRow{met.users[e.user], met.items[e.item], e.time, e.weight}) {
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
	held = likedEvents(held)
	if disliked := report.HeldOut - int64(len(held)); disliked > 0 {
		report.note("%d of the events held out are not in holdout.csv, as their user's weights for the item "+
			"add up to 0 or less", disliked)
	}
	if o.Time == "" {
		report.note("without --time, the events held out are the last rows of the log")
	}
	return out.write("holdout.csv", func(w io.Writer) error {
		rows := csv.NewWriter(w)
		header := []string{"user", "item", "time"}
		if o.Time == "" {
			header = header[:2]
		}
		_ = rows.Write(header) // Error reports a failure of any Write
		for _, e := range held {
			row := []string{
				eval.EscapeID(log.users.ids[e.user]), eval.EscapeID(log.items.ids[e.item]),
				time.UnixMicro(e.time).UTC().Format(time.RFC3339Nano),
			}
			_ = rows.Write(row[:len(header)])
		}
		rows.Flush()
		return rows.Error()
	})
}
