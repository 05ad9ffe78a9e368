package main

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/value"
)

type schema = map[string]any

func ref(name string) schema { return schema{"$ref": "#/definitions/" + name} }

func ofType(types ...string) schema {
	if len(types) == 1 {
		return schema{"type": types[0]}
	}
	return schema{"type": types}
}

func anyOf(choices ...schema) schema { return schema{"anyOf": choices} }

// oneOrList is for the places where a single value stands for a list of one.
func oneOrList(item schema) schema { return anyOf(item, schema{"type": "array", "items": item}) }

func mapOf(item schema) schema { return schema{"type": "object", "additionalProperties": item} }

func object(properties schema, required ...string) schema {
	s := schema{"type": "object", "properties": properties, "additionalProperties": false}
	if required != nil {
		s["required"] = required
	}
	return s
}

func described(s schema, doc string) schema {
	s = maps.Clone(s)
	s["description"] = doc
	return s
}

var (
	text       = ofType("string")
	expression = ofType("string", "number", "boolean", "null")
)

func argSchema(arg op.Arg) schema {
	var s schema
	switch arg.Type {
	case op.Count:
		s = anyOf(schema{"type": "integer", "minimum": arg.Min}, ref("reference"))
		if arg.Varies {
			s = anyOf(schema{"type": "integer", "minimum": arg.Min}, ofType("string", "null"))
		}
	case op.Number:
		s = anyOf(ofType("number"), ref("reference"))
	case op.Counts, op.Numbers:
		s = oneOrList(anyOf(ofType("number"), ref("reference")))
	case op.Flag:
		s = anyOf(ofType("boolean"), ref("reference"))
	case op.Choice:
		s = anyOf(schema{"enum": arg.Choices}, ref("reference"))
	case op.Text, op.ID:
		s = ofType("string", "number", "null")
	case op.Position:
		s = oneOrList(ofType("string", "number", "boolean", "array", "null"))
	case op.Weights:
		s = anyOf(mapOf(anyOf(schema{"type": "number", "exclusiveMinimum": 0}, ref("reference"))), ref("reference"))
	case op.IDs:
		s = oneOrList(ofType("string", "number", "null"))
	case op.TableName, op.ModelName, op.Name, op.NodeName:
		s = ofType("string", "null")
	case op.TableNames, op.Names, op.NodeNames:
		s = oneOrList(ofType("string", "null"))
	case op.Objects:
		s = oneOrList(argsSchema(arg.Items, schema{}))
	case op.Features:
		s = mapOf(expression)
	default:
		s = expression
	}
	s = described(s, arg.Doc)
	if arg.Default != nil {
		s["default"] = arg.Default
	}
	return s
}

func argsSchema(args []op.Arg, properties schema, required ...string) schema {
	for _, arg := range args {
		properties[arg.Name] = argSchema(arg)
		if arg.Required {
			required = append(required, arg.Name)
		}
	}
	return object(properties, required...)
}

func operatorSchema(d *op.Declaration) schema {
	properties, required := schema{"id": text, "op": text}, []string{"in"}
	switch d.Inputs {
	case op.NoInput:
		required = nil
	case op.OptionalInput:
		properties["in"], required = oneOrList(text), nil
	case op.WeightedInputs:
		properties["in"] = oneOrList(anyOf(text,
			argsSchema([]op.Arg{op.Weight, op.Quota}, schema{"node": text}, "node")))
	default:
		properties["in"] = oneOrList(text)
	}
	return described(argsSchema(slices.Concat(d.Args, op.Common), properties, required...), d.Doc)
}

func subgraphSchema() schema {
	instance := argsSchema([]op.Arg{op.When, op.Weight, op.Quota}, schema{
		"name": text, "in": text, "params": ofType("object"),
	}, "name")
	return described(object(schema{
		"id": text, "op": text, "in": oneOrList(text), "template": text,
		"each": anyOf(ref("reference"), oneOrList(instance)), "params": ofType("object"),
	}, "template"), "Expands a template, or the stored DAG dags/NAME: once with params, or else once for each "+
		"instance, and then only a merge may name it.")
}

func nodeSchema(declarations []*op.Declaration) schema {
	var names []string
	var cases []schema
	add := func(name string, s schema) {
		names = append(names, name)
		cases = append(cases, schema{
			"if": schema{"properties": schema{"op": schema{"const": name}}, "required": []string{"op"}}, "then": s,
		})
	}
	for _, d := range declarations {
		add(d.Name, operatorSchema(d))
	}
	add("subgraph", subgraphSchema())
	return schema{
		"type": "object", "required": []string{"id", "op"}, "properties": schema{"op": schema{"enum": names}},
		"allOf": cases,
	}
}

func dagSchema(declarations []*op.Declaration) []byte {
	body := schema{
		"params": described(mapOf(object(schema{"type": schema{"enum": value.TypeNames()}, "default": schema{}})),
			"The parameters. One with no default is required."),
		"define": described(mapOf(expression), "Expressions that others can use as $name."),
		"nodes":  schema{"type": "array", "minItems": 1, "items": ref("node")},
	}
	top := maps.Clone(body)
	maps.Copy(top, schema{
		"$schema":  text,
		"where":    described(expression, "A condition for every recall node whose candidates can reach an output."),
		"features": described(mapOf(expression), "The expressions that models read, by name."),
		"log": described(object(schema{
			"sample": described(schema{"type": "number", "minimum": 0, "maximum": 1}, "The share of requests to log."),
			"params": described(oneOrList(text), "The parameters to log. Without it, user."),
		}, "sample"), "Has a stored DAG write some of its pages, with their features, to the served log."),
		"outputs":   described(oneOrList(text), "The nodes to return. Without it, the last one."),
		"fields":    described(oneOrList(text), "The table fields, columns and features to return with each candidate."),
		"templates": described(mapOf(object(body, "nodes")), "Pieces of DAG that subgraph nodes expand."),
	})
	s := object(top, "nodes")
	s["$schema"], s["title"] = "http://json-schema.org/draft-07/schema#", "A Trawl DAG"
	s["definitions"] = schema{
		"node": nodeSchema(declarations),
		"reference": schema{
			"type": []string{"string", "null"}, "pattern": `^\$`, "description": "$parameter or $node.column",
		},
	}
	encoded, _ := json.MarshalIndent(s, "", " ") // maps, strings and numbers cannot fail
	return append(encoded, '\n')
}
