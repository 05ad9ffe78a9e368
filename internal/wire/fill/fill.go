// Package fill copies the chunks of an answer into a slice of tagged structs, a column
// at a time. The SDK documents the tags.
package fill

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/wire"
)

// Structs sets *into, a slice of structs, to the candidates of one output. It reuses
// the slice's array if that is large enough. Strings point into the chunks.
func Structs(chunks []wire.Chunk, into any) error {
	pointer := reflect.ValueOf(into)
	if pointer.Kind() != reflect.Pointer || pointer.Elem().Kind() != reflect.Slice ||
		pointer.Type().Elem().Elem().Kind() != reflect.Struct {
		return fmt.Errorf("candidates go into a pointer to a slice of structs, not into a %T", into)
	}
	slice := pointer.Elem()
	p, err := planOf(slice.Type().Elem())
	if err != nil {
		return err
	}
	last := &chunks[len(chunks)-1]
	resize(slice, last.First+last.IDs.Len)
	all := cells{slice.UnsafePointer(), slice.Type().Elem().Size()}
	if len(chunks) == 1 {
		err = p.fill(last, all)
	} else {
		errs := make([]error, len(chunks))
		wire.InParallel(len(chunks), func(i int) { errs[i] = p.fill(&chunks[i], all) })
		err = cmp.Or(errs...)
	}
	if err != nil {
		slice.SetLen(0)
	}
	return err
}

func resize(slice reflect.Value, n int) {
	if slice.IsNil() || slice.Cap() < n {
		slice.Set(reflect.MakeSlice(slice.Type(), n, n))
		return
	}
	slice.SetLen(n)
	slice.Clear()
}

// cells is the same field in each of consecutive structs, or the elements of an array.
type cells struct {
	first  unsafe.Pointer
	stride uintptr
}

func cell[T any](c cells, i int) *T { return (*T)(unsafe.Add(c.first, uintptr(i)*c.stride)) }

func (p *plan) fill(chunk *wire.Chunk, all cells) error {
	for i := range p.fields {
		f, to := &p.fields[i], all
		if chunk.IDs.Len > 0 { // or else there is no struct to point into
			to.first = unsafe.Add(all.first, uintptr(chunk.First)*all.stride+f.offset)
		}
		if err := f.fill(chunk, to); err != nil {
			return fmt.Errorf("%s: %w", f.label, err)
		}
	}
	return nil
}

func (f *field) fill(chunk *wire.Chunk, to cells) error {
	switch {
	case f.name == everything && f.channel:
		fillChannels(chunk, to)
	case f.name == everything:
		fillFields(chunk, to)
	case f.channel:
		f.fillChannel(chunk, to)
	case f.name == "id":
		return f.target.fillIDs(&chunk.IDs, to)
	case f.name == "score":
		return f.target.fill(&wire.Column{Type: value.Float, Len: len(chunk.Scores), Floats: chunk.Scores}, to)
	default:
		for i := range chunk.Fields {
			if chunk.Fields[i].Name == f.name {
				return f.target.fill(&chunk.Fields[i], to)
			}
		}
		known := []string{"id", "score"}
		for i := range chunk.Fields {
			known = append(known, chunk.Fields[i].Name)
		}
		return fmt.Errorf(`not among the DAG's "fields": %s`, fault.Unknown("field", f.name, known).Error())
	}
	return nil
}

// fillChannel leaves the field alone where the channel gave no score, or did not run.
func (f *field) fillChannel(chunk *wire.Chunk, to cells) {
	for _, channel := range chunk.Channels {
		if channel.Name != f.name {
			continue
		}
		if f.target.pointer {
			scores := slices.Clone(channel.Scores)
			for i, row := range channel.Rows {
				*cell[*float64](to, int(row)) = &scores[i]
			}
			return
		}
		for i, row := range channel.Rows {
			*cell[float64](to, int(row)) = channel.Scores[i]
		}
		return
	}
}

func fillChannels(chunk *wire.Chunk, to cells) {
	for i := range chunk.IDs.Len {
		*cell[map[string]float64](to, i) = map[string]float64{}
	}
	for _, channel := range chunk.Channels {
		for i, row := range channel.Rows {
			(*cell[map[string]float64](to, int(row)))[channel.Name] = channel.Scores[i]
		}
	}
}

func fillFields(chunk *wire.Chunk, to cells) {
	if len(chunk.Fields) == 0 {
		return
	}
	for i := range chunk.IDs.Len {
		fields := make(map[string]any, len(chunk.Fields))
		for f := range chunk.Fields {
			fields[chunk.Fields[f].Name] = untyped(&chunk.Fields[f], i)
		}
		*cell[map[string]any](to, i) = fields
	}
}
