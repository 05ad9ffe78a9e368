package expr

import (
	"strconv"
	"strings"
	"unsafe"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

const (
	buckets = 100
	// mostConcatBytes stops a long parameter from being copied for every candidate.
	mostConcatBytes = 256 << 20
	longestInt      = len("-9223372036854775808")
)

func (e *evaluator) concat(n *node) value.Column {
	parts, rows := value.Columns.Make(e.arena, len(n.args)), 1
	for i, arg := range n.args {
		parts[i] = e.eval(arg)
		if parts[i].Type == value.Null {
			return nullColumn(e.arena, value.String)
		}
		rows = max(rows, parts[i].Len)
	}
	out, size := value.NewColumn(e.arena, value.String, rows), 0
	for i := range parts {
		fillWhere(out.Null, parts[i].Null, true)
		size += textBytes(&parts[i]) * (rows / parts[i].Len)
	}
	if size > mostConcatBytes {
		return e.fail(fault.New(fault.TooLarge, "concat would make more than %d MiB of text",
			mostConcatBytes>>20), value.String)
	}
	if !e.withinBudget(size) {
		return nullColumn(e.arena, value.String)
	}
	text := arena.Dirty[byte](e.arena, size)[:0]
	for row := range out.Strings {
		for i := range parts {
			if part := &parts[i]; part.Type == value.Int {
				text = strconv.AppendInt(text, part.Ints[row&simd.IndexMask(part.Ints)], 10)
			} else {
				text = append(text, part.Strings[row&simd.IndexMask(part.Strings)]...)
			}
		}
		out.Strings[row], text = unsafe.String(unsafe.SliceData(text), len(text)), text[len(text):]
	}
	return out
}

// textBytes is at least the length of a column's values as text.
func textBytes(c *value.Column) int {
	size := longestInt * len(c.Ints)
	for _, s := range c.Strings {
		size += len(s)
	}
	return size
}

func bucketsOf(a *arena.Arena, salted value.Column) value.Column {
	out := arena.Dirty[int64](a, salted.Len)
	for i, s := range salted.Strings {
		out[i] = int64(ids.Part(s, buckets))
	}
	return value.Column{Type: value.Int, Len: len(out), Null: salted.Null, Ints: out}
}

// date refuses a bad date in the request, but gives null for one in the data.
func (e *evaluator) date(n *node) value.Column {
	texts := e.eval(n.args[0])
	if texts.Type != value.String {
		return cast(e.arena, texts, value.Time)
	}
	out := value.NewColumn(e.arena, value.Time, texts.Len)
	for i := range texts.Len {
		text := texts.At(i)
		var t value.Value
		if strings.Count(text.Str(), "-") >= 2 { // Convert would take "20111201" for seconds
			t, _ = text.Convert(value.Time)
		}
		if t.IsNull() && !text.IsNull() && !n.varies {
			return e.fail(fault.Bad(`date cannot read %q; write "2011-12-01" or RFC 3339`,
				shorten(text.Str())), value.Time)
		}
		out.Set(i, t)
	}
	return out
}
