package query

import (
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
)

// Param is the declaration of a parameter.
type Param struct {
	Name     string
	Type     value.Type // Null if none is declared
	Required bool
	Default  any
}

// ParamsOf returns the parameters that a DAG declares, by name.
func ParamsOf(dag string) ([]Param, error) {
	var keys map[string]any
	if err := DecodeJSON([]byte(dag), &keys); err != nil {
		return nil, err
	}
	return ParseParams(keys["params"])
}

// ParseParams reads the decoded "params" of a DAG or template.
func ParseParams(raw any) ([]Param, error) {
	declarations, ok := raw.(map[string]any)
	if !ok && raw != nil {
		return nil, fault.Bad(`params needs an object such as {"user": {"type": "string"}}`)
	}
	var params []Param
	for _, name := range slices.Sorted(maps.Keys(declarations)) {
		p := Param{Name: name, Required: true}
		if err := p.parse(declarations[name]); err != nil {
			return nil, fmt.Errorf("parameter %q: %w", name, err)
		}
		params = append(params, p)
	}
	return params, nil
}

func (p *Param) parse(raw any) (err error) {
	keys, ok := raw.(map[string]any)
	if !ok && raw != nil {
		return fault.Bad(`its declaration needs an object such as {"type": "int", "default": 20}`)
	}
	for key, given := range keys {
		switch {
		case key == "default":
			p.Required, p.Default = false, given
		case key != "type":
			return fault.Unknown("key", key, []string{"type", "default"})
		case given != nil:
			if p.Type, err = value.ParseType(fmt.Sprint(given)); err != nil {
				return err
			}
		}
	}
	if p.Type == value.Text {
		p.Type = value.String
	}
	if p.Type != value.Null {
		_, err = p.Value(p.Default)
	}
	return err
}

// Value reads what is given for the parameter, as its type if it has one.
func (p *Param) Value(given any) (value.Value, error) {
	v, err := value.Of(given)
	if err != nil || p.Type == value.Null {
		return v, err
	}
	return v.Convert(p.Type)
}
