package op

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/table"
)

// env gives one evaluation the values of its names. It implements expr.Env.
type env struct {
	x          *Context
	expression *Expr
	subject    Subject
	fetched    []fetched // by fetch, once made
}

func (v *env) Scalar(slot int) (value.Value, error) {
	source := &v.expression.sources[slot]
	if v.Memo() == nil {
		return v.scalar(source)
	}
	m, err := v.remember(source, func(m *remembered) (err error) {
		m.scalar, err = v.scalar(source)
		return err
	})
	return m.scalar, err
}

func (v *env) scalar(source *Source) (value.Value, error) {
	x := v.x
	switch source.Kind {
	case expr.Now:
		return value.OfTime(x.Now), nil
	case expr.NodeLen:
		return value.OfInt(int64(x.Outputs[source.Node].Len())), nil
	case expr.NodeValues:
		node := x.Outputs[source.Node]
		return flatten(x.Arena, x.Column(node, source.Column, source.Term.Type), source.Type), x.Work(node.Len() + 1)
	}
	result, err := x.Evaluate(source.Term, value.Value{})
	if err != nil || source.Term.Kind != List || source.Type == value.Empty {
		return result, err
	}
	return result.Convert(source.Type)
}

// flatten makes one list of type t from a column's values or elements.
func flatten(a *arena.Arena, column value.Column, t value.Type) value.Value {
	flat, at := value.NewColumn(a, t.Element(), column.Elements()), 0
	for i := range column.Len {
		list := column.At(i)
		for j := range list.Len() {
			flat.Set(at, list.At(j))
			at++
		}
	}
	switch t {
	case value.Strings:
		return value.OfStrings(flat.Strings)
	case value.Ints:
		return value.OfInts(flat.Ints)
	case value.Floats:
		return value.OfFloats(flat.Floats)
	}
	return value.EmptyList()
}

func (v *env) Column(slot int) (value.Column, error) {
	x, s, source := v.x, &v.subject, &v.expression.sources[slot]
	if err := x.Work(s.Len + 1); err != nil {
		return value.Column{}, err
	}
	switch source.Kind {
	case expr.ID:
		return idColumn(&x.Call, s.Handles(x)), nil
	case expr.Score, expr.EntryScore:
		return value.Column{Type: value.Float, Len: s.Len, Floats: s.Scores}, nil
	case expr.Position:
		positions := arena.Dirty[int64](x.Arena, s.Len)
		for i := range positions {
			positions[i] = int64(i + 1)
		}
		return value.Column{Type: value.Int, Len: s.Len, Ints: positions}, nil
	case expr.Column:
		return x.Column(s.Batch, source.Column, source.Type), nil
	case expr.Channel:
		return s.Batch.Channel(x.Arena, source.Node, len(x.Outputs)), nil
	case expr.EntryField:
		return s.Entries[source.Field], nil
	}
	return v.tableColumn(source)
}

func (v *env) tableColumn(source *Source) (value.Column, error) {
	x, s := v.x, &v.subject
	if s.Block != nil && s.BlockTable == source.Table {
		if source.Kind == expr.Field {
			return s.Block.Field(&x.Call, source.Field), nil
		}
		return value.Column{Type: value.Bool, Len: s.Len, Bools: batch.Repeat(x.Arena, true, s.Len)}, nil
	}
	i := v.expression.fetchOf(source.Table)
	got, fields := &v.fetched[i], v.expression.fetches[i].fields
	if got.found == nil {
		var err error
		if *got, err = v.fetch(source.Table, fields); err != nil {
			return value.Column{}, err
		}
	}
	if source.Kind == expr.Exists {
		return value.Column{Type: value.Bool, Len: s.Len, Bools: got.found}, nil
	}
	return got.columns[slices.Index(fields, source.Field)], nil
}

func (v *env) fetch(t int, fields []int) (got fetched, err error) {
	x, keys := v.x, v.subject.Handles(v.x)
	switch v.expression.catalog.Schemas[t].Kind {
	case table.KV:
		got.found, got.columns, err = x.View.Rows(t).Fetch(&x.Call, keys, fields)
	case table.KVV:
		var lists []table.List
		lists, err = x.View.Lists(t).Fetch(&x.Call, keys, 1, nil)
		got.found = arena.Make[bool](x.Arena, len(keys))
		for i := range lists {
			got.found[i] = lists[i].Total > 0
		}
	case table.Dense:
		var vectors [][]float32
		vectors, err = x.View.Vectors(t).Fetch(&x.Call, keys)
		got.found = arena.Make[bool](x.Arena, len(keys))
		for i := range vectors {
			got.found[i] = vectors[i] != nil
		}
	}
	return got, err
}

func (v *env) Lookup(slot int, keys value.Column) (value.Column, error) {
	x, source := v.x, &v.expression.sources[slot]
	index, values, err := v.indexOf(source)
	if err != nil {
		return value.Column{}, err
	}
	out := value.NewColumn(x.Arena, source.Type, keys.Len)
	for i := range keys.Len {
		if row := index.Find(x.Key(keys.At(i))); row >= 0 {
			out.Set(i, values.At(row))
		} else {
			out.Null[i] = true
		}
	}
	return out, x.Work(keys.Len + 1)
}

// indexOf returns the index of a source's node, and its column.
func (v *env) indexOf(source *Source) (batch.Index, value.Column, error) {
	x, node := v.x, v.x.Outputs[source.Node]
	if v.Memo() == nil {
		return batch.IndexOf(x.Arena, node.IDs), x.Column(node, source.Column, source.Type), x.Work(node.Len() + 1)
	}
	m, err := v.remember(source, func(m *remembered) error {
		m.index, m.column = batch.IndexOf(x.Arena, node.IDs), x.Column(node, source.Column, source.Type)
		return x.Work(node.Len() + 1)
	})
	return m.index, m.column, err
}
