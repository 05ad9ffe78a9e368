// Package graph builds DAGs from Go values, with a type for each operator. Build a DAG
// once, keep its [DAG.JSON], and give what differs between requests as parameters.
//
// Fields are the arguments of the manual's reference, and a zero field is left out.
// Expressions and the names of nodes, tables and columns are plain strings, in which
// $name refers to a parameter. Data is an [Arg]: a [Val] or a [Ref]. A node checks the
// DAG when it first runs it.
package graph

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// DAG is the nodes of a request, and what it returns.
type DAG struct {
	Params    map[string]Param    `json:"params,omitzero"`
	Define    map[string]string   `json:"define,omitzero"` // expressions, which others use as $name
	Templates map[string]Template `json:"templates,omitzero"`
	Nodes     []Node              `json:"nodes"`
	Where     string              `json:"where,omitzero"`    // for each recall node whose candidates can reach an output
	Outputs   []string            `json:"outputs,omitzero"`  // the last node, if there are none
	Fields    []string            `json:"fields,omitzero"`   // returned with each candidate
	Features  map[string]string   `json:"features,omitzero"` // the expressions that a [Model] reads
	Log       *Log                `json:"log,omitzero"`
}

// Log has a stored DAG write some of its pages, with their features, to the served log.
type Log struct {
	Sample float64  `json:"sample"`          // the share of requests, from 0 to 1
	Params []string `json:"params,omitzero"` // the parameters to log; by default, user
}

// JSON returns the DAG for a request or a file. The same DAG gives the same text.
func (d DAG) JSON() (string, error) {
	text, err := json.Marshal(d)
	return string(text), err
}

// Template is nodes that a [Subgraph] runs once for each [Instance]. They know the
// subgraph's input as "input", and the last is the instance's output.
type Template struct {
	Params map[string]Param  `json:"params,omitzero"`
	Define map[string]string `json:"define,omitzero"`
	Nodes  []Node            `json:"nodes"`
}

// Param declares a parameter, which is required unless it has a Default or is Optional.
type Param struct {
	Type     string // a field type, such as "int" or "strings"; or "" for any
	Default  any
	Optional bool // null by default
}

// MarshalJSON writes the declaration.
func (p Param) MarshalJSON() ([]byte, error) {
	keys := map[string]any{}
	if p.Type != "" {
		keys["type"] = p.Type
	}
	if p.Default != nil || p.Optional {
		keys["default"] = p.Default
	}
	return json.Marshal(keys)
}

// Node is an operator, with the arguments that all of them take.
type Node struct {
	ID        string       `json:"id"`
	Op        Op           `json:"-"`
	Offset    Arg[int]     `json:"offset,omitzero"`
	Limit     Arg[int]     `json:"limit,omitzero"`
	When      string       `json:"when,omitzero"`     // the node is skipped unless this is true
	Optional  Arg[bool]    `json:"optional,omitzero"` // a failure skips the node, and degrades the answer
	TimeoutMS Arg[float64] `json:"timeout_ms,omitzero"`
	Cluster   string       `json:"cluster,omitzero"` // a peer to run in; by default, wherever its tables are
}

// Op is one of this package's operators, such as [X2I] or [Merge].
type Op interface{ name() string }

// MarshalJSON writes the node's arguments and its operator's as one object.
func (n Node) MarshalJSON() ([]byte, error) {
	if op := reflect.ValueOf(n.Op); !op.IsValid() || op.Kind() == reflect.Pointer && op.IsNil() {
		return nil, fmt.Errorf("the node %q has no Op", n.ID)
	}
	type common Node
	keys := map[string]json.RawMessage{}
	for _, part := range []any{common(n), n.Op, map[string]string{"op": n.Op.name()}} {
		text, err := json.Marshal(part)
		if err == nil {
			err = json.Unmarshal(text, &keys)
		}
		if err != nil {
			return nil, fmt.Errorf("node %s: %w", n.ID, err)
		}
	}
	return json.Marshal(keys)
}

// Arg is an argument that holds data of the type T. The zero Arg is not given.
type Arg[T any] struct{ written any }

// Val is a value as it is: a string stays text even if it starts with $.
func Val[T any](v T) Arg[T] { return Arg[T]{literal(reflect.ValueOf(v))} }

// Ref is the value of a parameter, "name", or of a node's first candidate, "node.column".
func Ref[T any](name string) Arg[T] { return Arg[T]{"$" + strings.TrimPrefix(name, "$")} }

// Expr is an expression that is read for each candidate. Only [Cap.Max] takes one.
func Expr[T any](source string) Arg[T] { return Arg[T]{source} }

// ListOf is a list whose elements may be references.
func ListOf[T any](elements ...Arg[T]) Arg[[]T] { return Arg[[]T]{append([]Arg[T]{}, elements...)} }

// MarshalJSON writes the argument.
func (a Arg[T]) MarshalJSON() ([]byte, error) { return json.Marshal(a.written) }

// literal doubles the $ that would make a string a reference.
func literal(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Invalid:
		return nil
	case reflect.Interface:
		return literal(v.Elem())
	case reflect.String:
		if strings.HasPrefix(v.String(), "$") {
			return "$" + v.String()
		}
	case reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = literal(v.Index(i))
		}
		return list
	}
	return v.Interface()
}
