package spec

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/table"
)

// CheckWhere checks a table's where setting without reading any file.
func CheckWhere(schema *table.Schema, where string, lim limits.Limits) error {
	f, err := NewFilter(where, ColumnsOf(schema), lim)
	f.Close()
	return err
}

// Filter is a where setting, compiled against some columns. It is its own
// expr.Scope and expr.Env: a slot is the position of a column, and one past them is now().
type Filter struct {
	all     []Column
	columns []int // those that it reads
	program *expr.Program
	arena   *arena.Arena
	inputs  []value.Column // for each slot that it reads, a column of one value
	now     value.Value
}

// NewFilter returns nil if there is no condition.
func NewFilter(where string, columns []Column, lim limits.Limits) (*Filter, error) {
	if where == "" {
		return nil, nil
	}
	f, err := compile(where, columns, lim)
	if err != nil {
		return nil, fmt.Errorf("where: %w", err)
	}
	if t := f.program.Type(); t != value.Bool {
		f.Close()
		return nil, fault.Bad("where: %q is of type %s, but must be a condition", where, t)
	}
	return f, nil
}

func compile(text string, columns []Column, lim limits.Limits) (*Filter, error) {
	f := &Filter{all: columns, inputs: make([]value.Column, len(columns)), now: value.OfTime(time.Now().UnixMicro())}
	var err error
	f.program, err = expr.Compile(text, f, lim)
	if err != nil {
		return nil, err
	}
	f.arena = arena.Get()
	for _, slot := range f.program.Slots() {
		if slot < len(columns) {
			f.columns = append(f.columns, slot)
			f.inputs[slot] = value.NewColumn(nil, columns[slot].typeInWhere(), 1)
		}
	}
	return f, nil
}

// Close gives back the memory of the filter, which may be nil.
func (f *Filter) Close() {
	if f != nil {
		f.arena.Release()
	}
}

func (c Column) typeInWhere() value.Type {
	switch {
	case c.Role == Score:
		return value.Float
	case c.Role == ID && c.Type == value.Int:
		return value.Int
	case c.Role == ID || c.Type == value.Text:
		return value.String
	}
	return c.Type
}

// SetNow sets what now() gives, in microseconds since 1970.
func (f *Filter) SetNow(micros int64) { f.now = value.OfTime(micros) }

// ReadsNow reports whether the condition has now().
func (f *Filter) ReadsNow() bool { return len(f.columns) < len(f.program.Slots()) }

// Columns lists the indexes of the columns that Test reads.
func (f *Filter) Columns() []int { return f.columns }

// Test reports whether a row, which has a value for each column, passes.
func (f *Filter) Test(values []value.Value) (bool, error) {
	f.load(values)
	passes, err := f.program.Test(f.arena, f, 1)
	return err == nil && passes[0], err
}

func (f *Filter) load(values []value.Value) {
	for _, slot := range f.columns {
		v := values[slot]
		if v.Type() == value.String && f.inputs[slot].Type == value.Int {
			n, _ := strconv.ParseInt(v.Str(), 10, 64) // an id that was read as an int
			v = value.OfInt(n)
		}
		f.inputs[slot].Set(0, v)
	}
	f.arena.Reset()
}

// Resolve implements expr.Scope.
func (f *Filter) Resolve(ref expr.Ref) (expr.Binding, error) {
	name := ref.Name
	switch ref.Kind {
	case expr.Now:
		return expr.Binding{Type: value.Time, Slot: len(f.all)}, nil
	case expr.ID:
		name = "id"
	case expr.Score:
		name = "score"
	case expr.Position:
		name = "position"
	case expr.Column:
	default:
		return expr.Binding{}, fault.Bad(
			"only the row's own fields and id columns can be read here, by their bare names")
	}
	slot, names := -1, make([]string, 0, len(f.all))
	for i, column := range f.all {
		if column.Role == Vector {
			continue
		}
		names = append(names, cmp.Or(column.As, column.Name))
		if names[len(names)-1] == name && (slot < 0 || column.Role == Field) {
			slot = i
		}
	}
	if slot < 0 {
		return expr.Binding{}, fmt.Errorf("%w (a column must be declared under fields to be read here)",
			fault.Unknown("field", name, names))
	}
	if f.all[slot].Type == value.Text {
		return expr.Binding{Type: value.Text, Slot: slot}, nil
	}
	return expr.Binding{Type: f.all[slot].typeInWhere(), Slot: slot}, nil
}

// IsNode implements expr.Scope.
func (f *Filter) IsNode(string) bool { return false }

// Scalar implements expr.Env.
func (f *Filter) Scalar(int) (value.Value, error) { return f.now, nil }

// Column implements expr.Env.
func (f *Filter) Column(slot int) (value.Column, error) { return f.inputs[slot], nil }

// Lookup implements expr.Env.
func (f *Filter) Lookup(int, value.Column) (value.Column, error) {
	return value.Column{}, errors.ErrUnsupported // Resolve binds no lookup
}
