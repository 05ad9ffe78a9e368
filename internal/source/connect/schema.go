// Package connect undoes the encodings of Kafka Connect's JSON converter and of Debezium's connectors.
package connect

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/trawl/trawl/internal/source/cell"
)

// Schema describes a value. It is nil for a message that has none.
type Schema struct {
	Field      string    `json:"field"` // its name in a struct
	Name       string    `json:"name"`  // of its logical type
	Fields     []*Schema `json:"fields"`
	Items      *Schema   `json:"items"`
	Parameters struct {
		Scale json.Number `json:"scale"`
	} `json:"parameters"`
}

// Member returns the schema of a struct's field, or nil. As with columns, the case of a name need not match.
func (s *Schema) Member(name string) (found *Schema) {
	if s == nil {
		return nil
	}
	for _, f := range s.Fields {
		if f != nil && f.Field == name {
			return f
		} else if f != nil && strings.EqualFold(f.Field, name) {
			found = f
		}
	}
	return found
}

// mostSchemas leaves room for those of keys and values, before and after a few changes.
const mostSchemas = 16

// Unwrapper takes messages out of the converter's wrapper. Every message repeats its schema, so it keeps those parsed.
type Unwrapper struct {
	schemas map[string]*Schema
}

// Unwrap returns the payload of a valid JSON object, which is an object or null, and its schema.
// An object with no wrapper is its own payload.
func (u *Unwrapper) Unwrap(object string) (payload cell.Cell, schema *Schema, err error) {
	var described cell.Cell
	others := false
	_ = cell.Members(object, func(name string, c cell.Cell) error { // fails only if this does
		switch name {
		case "schema":
			described = c
		case "payload":
			payload = c
		default:
			others = true
		}
		return nil
	})
	switch {
	case others || payload.Kind == cell.Absent || described.Kind > cell.Null && described.Kind != cell.Object:
		return cell.Cell{Kind: cell.Object, Text: object}, nil, nil
	case payload.Kind != cell.Object && payload.Kind != cell.Null:
		return payload, nil, errors.New("the payload of the message is not an object")
	case described.Kind != cell.Object:
		return payload, nil, nil
	}
	schema, err = u.parse(described.Text)
	return payload, schema, err
}

func (u *Unwrapper) parse(text string) (*Schema, error) {
	if schema := u.schemas[text]; schema != nil {
		return schema, nil
	}
	schema := new(Schema)
	if err := json.Unmarshal([]byte(text), schema); err != nil {
		return nil, fmt.Errorf("the schema of the message is not one of Kafka Connect's: %w", err)
	}
	if u.schemas == nil || len(u.schemas) == mostSchemas {
		u.schemas = map[string]*Schema{}
	}
	u.schemas[strings.Clone(text)] = schema
	return schema, nil
}
