package plan

import (
	"encoding/json"
	"fmt"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// Binding is what a request gives for a parameter, or else its default.
type Binding struct {
	given   any
	Value   value.Value
	notData error // why given is no value; it may still be a subgraph's instances
	unknown bool  // there is no request, and no default
}

func newBinding(p *query.Param, given any) Binding {
	b := Binding{given: given}
	b.Value, b.notData = p.Value(given)
	if b.notData != nil {
		b.notData = fmt.Errorf("parameter %q: %w", p.Name, b.notData)
	}
	return b
}

// Bind appends a binding for each of the DAG's parameters.
func (d *document) Bind(given map[string]any, bindings []Binding) ([]Binding, error) {
	known := 0
	var missing error
	for i := range d.params {
		p := &d.params[i]
		raw, ok := given[p.Name]
		if ok {
			known++
		} else {
			raw = p.Default
		}
		if !ok && p.Required && missing == nil {
			missing = fault.Bad("the parameter %q is required", p.Name)
		}
		b := newBinding(p, raw)
		if b.notData != nil && p.Type != value.Null {
			return nil, b.notData
		}
		bindings = append(bindings, b)
	}
	if known < len(given) {
		for _, name := range keysOf(given) {
			if d.param(name) < 0 {
				return nil, fault.Unknown("parameter", name, d.paramNames())
			}
		}
	}
	return bindings, missing
}

// defaultBindings stands in for a request.
func (d *document) defaultBindings() []Binding {
	var bindings []Binding
	for i := range d.params {
		b := newBinding(&d.params[i], d.params[i].Default)
		b.unknown = d.params[i].Required
		bindings = append(bindings, b)
	}
	return bindings
}

// appendJSON appends what is given, in the form that a DAG's structure is read from.
func (b *Binding) appendJSON(dst []byte) []byte {
	if b.notData == nil {
		return b.Value.AppendJSON(dst)
	}
	text, _ := json.Marshal(b.given) // what cannot be JSON is refused as an empty document
	return append(dst, text...)
}

// structure returns what is given as decoded JSON, whatever Go types it came in.
func (b *Binding) structure() (raw any, err error) {
	err = query.DecodeJSON(b.appendJSON(nil), &raw)
	return raw, err
}
