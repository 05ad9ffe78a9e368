package dag

import (
	"encoding/json"
	"fmt"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// binding is what a request gives for a parameter, or else its default.
type binding struct {
	given   any
	value   value.Value
	notData error // why given is no value; it may still be a subgraph's instances
	unknown bool  // there is no request, and no default
}

func newBinding(p *query.Param, given any) binding {
	b := binding{given: given}
	if b.value, b.notData = p.Value(given); b.notData != nil {
		b.notData = fmt.Errorf("parameter %q: %w", p.Name, b.notData)
	}
	return b
}

// bind appends a binding for each of the DAG's parameters.
func (d *document) bind(given map[string]any, bindings []binding) ([]binding, error) {
	known := 0
	var missing error
	for i := range d.params {
		p := &d.params[i]
		raw, ok := given[p.Name]
		if ok {
			known++
		} else if raw = p.Default; p.Required && missing == nil {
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
func (d *document) defaultBindings() []binding {
	var bindings []binding
	for i := range d.params {
		b := newBinding(&d.params[i], d.params[i].Default)
		b.unknown = d.params[i].Required
		bindings = append(bindings, b)
	}
	return bindings
}

// appendJSON appends what is given, in the form that a DAG's structure is read from.
func (b *binding) appendJSON(dst []byte) []byte {
	if b.notData == nil {
		return b.value.AppendJSON(dst)
	}
	text, _ := json.Marshal(b.given) // what cannot be JSON is refused as an empty document
	return append(dst, text...)
}

// structure returns what is given as decoded JSON, whatever Go types it came in.
func (b *binding) structure() (raw any, err error) {
	err = query.DecodeJSON(b.appendJSON(nil), &raw)
	return raw, err
}
