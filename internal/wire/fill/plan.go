package fill

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"
)

// everything is the name, in a tag, of all the fields or all the channels.
const everything = "*"

// plan says where each column goes in one type of struct.
type plan struct{ fields []field }

type field struct {
	label   string // for errors
	offset  uintptr
	name    string
	channel bool
	target  *target
}

var plans sync.Map // reflect.Type to *plan

func planOf(t reflect.Type) (*plan, error) {
	if cached, ok := plans.Load(t); ok {
		return cached.(*plan), nil
	}
	p := new(plan)
	if err := p.add(t, 0); err != nil {
		return nil, err
	}
	if len(p.fields) == 0 {
		return nil, fmt.Errorf("%s has no field with a tag such as `trawl:\"id\"`", t)
	}
	plans.Store(t, p)
	return p, nil
}

// add takes a struct's tagged fields, and those of the structs that it embeds.
func (p *plan) add(t reflect.Type, base uintptr) error {
	for member := range t.Fields() {
		tag := member.Tag.Get("trawl")
		if tag == "" && member.Anonymous && member.Type.Kind() == reflect.Struct {
			if err := p.add(member.Type, base+member.Offset); err != nil {
				return err
			}
		}
		if tag == "" || tag == "-" {
			continue
		}
		f := field{label: fmt.Sprintf("the field %s `trawl:%q`", member.Name, tag), offset: base + member.Offset}
		f.name, f.channel = strings.CutPrefix(tag, "channel:")
		if err := f.aim(member); err != nil {
			return fmt.Errorf("%s: %w", f.label, err)
		}
		p.fields = append(p.fields, f)
	}
	return nil
}

func (f *field) aim(member reflect.StructField) error {
	t := member.Type
	switch {
	case !member.IsExported():
		return errors.New("it is not exported")
	case f.name == everything && f.channel:
		return mustBe(t, reflect.TypeFor[map[string]float64]())
	case f.name == everything:
		return mustBe(t, reflect.TypeFor[map[string]any]())
	}
	f.target = targetOf(t)
	if f.target == nil {
		return fmt.Errorf("nothing can be decoded into a %s", t)
	}
	if f.channel && f.target.kind != reflect.Float64 {
		return fmt.Errorf("a channel's score needs a float64 or *float64, not a %s", t)
	}
	return nil
}

func mustBe(t, wanted reflect.Type) error {
	if !t.ConvertibleTo(wanted) {
		return fmt.Errorf("it must be a %s, not a %s", wanted, t)
	}
	return nil
}

// target is a Go type that takes a column's values.
type target struct {
	typ     reflect.Type // without the pointer
	kind    reflect.Kind // of typ; Struct is time.Time
	pointer bool
	element *target      // of a slice
	array   reflect.Type // []typ
}

// targetOf returns nil for a type that suits no column.
func targetOf(t reflect.Type) *target {
	pointer := t.Kind() == reflect.Pointer
	if pointer {
		t = t.Elem()
	}
	out := &target{typ: t, kind: t.Kind(), pointer: pointer, array: reflect.SliceOf(t)}
	switch {
	case out.kind == reflect.Slice && isPlain(t.Elem().Kind()):
		out.element = targetOf(t.Elem())
	case out.kind == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
	case out.kind == reflect.Interface && t.NumMethod() == 0:
	case out.kind != reflect.Bool && !isPlain(out.kind):
		return nil
	}
	return out
}

func isInteger(k reflect.Kind) bool { return k >= reflect.Int && k <= reflect.Uint64 }

func isFloat(k reflect.Kind) bool { return k == reflect.Float32 || k == reflect.Float64 }

func isPlain(k reflect.Kind) bool { return isInteger(k) || isFloat(k) || k == reflect.String }
