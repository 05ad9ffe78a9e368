package index

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/trawl/trawl/index/internal/words"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// pair names an entry, or with no value a row.
type pair struct{ key, value string }

// model is a table as plain maps.
type model struct {
	schema     *table.Schema
	rows       map[pair]table.Row
	tombstones map[pair]int64
	texts      []string // of the text field, as of the last build or refresh
}

func (m *model) clone() *model {
	return &model{m.schema, maps.Clone(m.rows), maps.Clone(m.tombstones), m.texts}
}

func (m *model) version(row table.Row) int64 {
	if i := m.schema.Field(m.schema.Version); i >= 0 && i < len(row.Fields) && !row.Fields[i].IsNull() {
		return row.Fields[i].Int()
	}
	return math.MinInt64
}

func (m *model) expired(row table.Row, now time.Time) bool {
	if m.schema.TTL == nil {
		return false
	}
	v := row.Fields[m.schema.Field(m.schema.TTL.Field)]
	return !v.IsNull() && time.UnixMicro(v.Int()).Before(now.Add(-m.schema.TTL.After))
}

func buildModel(s *table.Schema, source []table.Row, now time.Time) (m *model, duplicates, expired int64) {
	m = &model{schema: s, rows: map[pair]table.Row{}, tombstones: map[pair]int64{}}
	for _, row := range source {
		if (s.Duplicates == "sum" || s.Duplicates == "max") && m.expired(row, now) {
			expired++
			continue
		}
		old, repeated := m.rows[pair{row.Key, row.Value}]
		if repeated {
			duplicates++
			sum := old.Score + row.Score
			switch order := cmp.Compare(m.version(row), m.version(old)); {
			case order < 0, order == 0 && s.Duplicates == "max" && row.Score < old.Score, s.Version == "" && s.Duplicates == "first":
				row = old
			}
			if s.Duplicates == "sum" {
				row.Score = sum
			}
		}
		m.rows[pair{row.Key, row.Value}] = row
	}
	expired += m.expire(now)
	for _, key := range m.keys() {
		m.trim(key)
	}
	m.recount()
	return m, duplicates, expired
}

func (m *model) expire(now time.Time) int64 {
	before := len(m.rows)
	maps.DeleteFunc(m.rows, func(_ pair, row table.Row) bool { return m.expired(row, now) })
	return int64(before - len(m.rows))
}

func (m *model) recount() {
	m.texts = nil
	if field := m.schema.Field("title"); field >= 0 {
		for _, row := range m.rows {
			m.texts = append(m.texts, row.Fields[field].Str())
		}
	}
}

func (m *model) keys() (keys []string) {
	for p := range m.rows {
		keys = append(keys, p.key)
	}
	slices.SortFunc(keys, ids.Compare)
	return slices.Compact(keys)
}

func (m *model) list(key string) (entries []table.Row) {
	for p, row := range m.rows {
		if p.key == key {
			entries = append(entries, row)
		}
	}
	slices.SortFunc(entries, inExportOrder)
	return entries
}

func inExportOrder(a, b table.Row) int {
	return cmp.Or(ids.Compare(a.Key, b.Key), cmp.Compare(b.Score, a.Score), ids.Compare(a.Value, b.Value))
}

func (m *model) trim(key string) {
	if m.schema.Keep == 0 {
		return
	}
	for i, row := range m.list(key) {
		if i >= m.schema.Keep {
			delete(m.rows, pair{key, row.Value})
		}
	}
}

func (m *model) apply(u table.Update) {
	at := pair{u.Key, u.Value}
	old, exists := m.rows[at]
	switch u.Op {
	case table.Upsert:
		for _, p := range []pair{at, {key: u.Key}} {
			if version, ok := m.tombstones[p]; ok && version >= m.version(u.Row) {
				return
			}
		}
		if !exists || m.version(u.Row) >= m.version(old) {
			m.rows[at] = u.Row
		}
	case table.Patch:
		if exists {
			m.rows[at] = patched(old, u)
		}
	case table.Replace:
		maps.DeleteFunc(m.rows, func(p pair, _ table.Row) bool { return p.key == u.Key })
		for i := range u.Entries.Len() {
			row := u.Entry(i, len(m.schema.Fields))
			m.rows[pair{u.Key, row.Value}] = row
		}
	case table.Delete:
		m.delete(u)
	}
	m.trim(u.Key)
}

func patched(row table.Row, u table.Update) table.Row {
	row.Fields = slices.Clone(row.Fields)
	for i, given := range u.Given {
		if given {
			row.Fields[i] = u.Fields[i]
		}
	}
	if u.ScoreGiven {
		row.Score = u.Score
	}
	if u.Vector != nil {
		row.Vector = u.Vector
	}
	return row
}

func (m *model) delete(u table.Update) {
	targets := slices.DeleteFunc(m.list(u.Key), func(row table.Row) bool { return u.Value != "" && row.Value != u.Value })
	version := m.version(u.Row)
	if version == math.MinInt64 {
		if len(targets) == 0 {
			return
		}
		for _, row := range targets {
			version = max(version, m.version(row))
		}
	}
	for _, row := range targets {
		if m.version(row) <= version {
			delete(m.rows, pair{u.Key, row.Value})
		} else if row.Value == u.Value {
			return // a delete that loses leaves no trace, unless it is of a whole list
		}
	}
	if old, ok := m.tombstones[pair{u.Key, u.Value}]; m.schema.Version != "" && (!ok || old < version) {
		m.tombstones[pair{u.Key, u.Value}] = version
	}
}

func (m *model) passes(p *table.Predicate, key string) bool {
	if p == nil {
		return true
	}
	row, exists := m.rows[pair{key: key}]
	switch p.Test {
	case table.And:
		return !slices.ContainsFunc(p.Children, func(c table.Predicate) bool { return !m.passes(&c, key) })
	case table.Or:
		return slices.ContainsFunc(p.Children, func(c table.Predicate) bool { return m.passes(&c, key) })
	case table.Not:
		return !m.passes(&p.Children[0], key)
	}
	if p.Test == table.Exists || !exists {
		return exists
	}
	v := row.Fields[p.Field]
	for i := range v.Len() {
		if p.Test == table.AnyOf && slices.ContainsFunc(p.Values, func(w value.Value) bool { return compareValues(v.At(i), w) == 0 }) ||
			p.Test == table.Between && compareValues(p.Values[0], v) <= 0 && compareValues(v, p.Values[1]) <= 0 {
			return true
		}
	}
	return p.Test == table.NotNull && !v.IsNull()
}

func compareValues(a, b value.Value) int {
	return cmp.Or(cmp.Compare(a.Int(), b.Int()), cmp.Compare(a.Float(), b.Float()), cmp.Compare(a.Str(), b.Str()),
		cmp.Compare(uint64(bit.Of(a.Bool())), uint64(bit.Of(b.Bool()))))
}

var firstField = []table.SearchField{{Field: 0, Weight: 1}}

func (m *model) scorer(text string) (*words.Scorer, error) {
	query := words.Distinct(text)
	stats := words.Stats{WordRows: make([]int64, len(query))}
	for _, text := range m.texts {
		held := splitWords(text)
		stats.Rows, stats.Length = stats.Rows+int64(min(len(held), 1)), stats.Length+int64(len(held))
		for i, word := range query {
			stats.WordRows[i] += int64(bit.Of(slices.Contains(held, word)))
		}
	}
	return words.NewScorer(query, stats)
}

// show writes a row so that two are equal only if their values have the same types and bits.
func show(row table.Row) string {
	text := fmt.Append(nil, row.Key, " ", row.Value, " ", row.Score, " ", row.Vector)
	for _, v := range row.Fields {
		text = v.AppendJSON(append(text, ' ', '0'+byte(v.Type()), ':'))
	}
	return string(text)
}

func topPositions(all []table.Position, k int) []table.Position {
	slices.SortFunc(all, comparePositions)
	return all[:min(k, len(all))]
}

func comparePositions(a, b table.Position) int {
	return cmp.Or(cmp.Compare(b.Score, a.Score), ids.Compare(a.ID, b.ID))
}
