package config

import (
	"encoding/json"
	"reflect"
)

type object = map[string]any

// JSONSchema describes trawl.yaml to editors.
func JSONSchema() ([]byte, error) {
	schema := schemaOf(setting{typ: reflect.TypeFor[Config]()})
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "trawl.yaml"
	data, err := json.MarshalIndent(schema, "", "  ")
	return append(data, '\n'), err
}

func schemaOf(s setting) object {
	fromEnvironment := object{"type": "string", "pattern": `\$\{.+\}`}
	switch s.typ.Kind() {
	case reflect.Pointer:
		return schemaOf(s.element())
	case reflect.Struct:
		return structSchema(settingsOf(s.typ))
	case reflect.Map:
		return object{"type": "object", "additionalProperties": schemaOf(s.element())}
	case reflect.Slice:
		element := schemaOf(s.element())
		return anyOf(object{"type": "array", "items": element}, element)
	case reflect.Bool:
		return anyOf(object{"type": "boolean"}, fromEnvironment)
	}
	switch {
	case len(s.choices) > 0:
		return anyOf(object{"enum": s.choices}, fromEnvironment)
	case s.typ.Kind() == reflect.String || s.typ == durationType:
		return object{"type": "string"}
	}
	return anyOf(object{"type": "integer", "minimum": 0}, fromEnvironment)
}

func structSchema(settings []setting) object {
	properties, required := object{}, []string{}
	var short object
	for _, s := range settings {
		property := schemaOf(s)
		property["description"] = s.doc
		properties[s.name] = property
		if s.required {
			required = append(required, s.name)
		}
		if s.short {
			short = schemaOf(s)
		}
	}
	schema := object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	if short != nil {
		return anyOf(short, schema)
	}
	return schema
}

func anyOf(schemas ...object) object { return object{"anyOf": schemas} }
