package op

import (
	"math"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// Arg declares one argument.
type Arg struct {
	Name, Doc string
	Type      ArgType
	Required  bool
	Default   any

	Min     int          // Count
	Limited bool         // Count: bounded by limits.limit
	Varies  bool         // Count: it may be an expression instead
	Input   bool         // NodeName, in Objects: that node is one more input, after those of "in"
	Choices []string     // Choice
	Gap     value.Value  // lists: what stands in for a null element, to keep positions
	Kinds   []table.Kind // TableName, TableNames
	Items   []Arg        // Objects

	OfTriggers bool // TableName: the triggers are looked up in it, and no candidates are found
}

// ArgType is what an argument holds.
type ArgType uint8

// Data may differ from request to request, and is read with Compiler.Operand.
const (
	Count ArgType = iota
	Counts
	Number
	Numbers
	Flag
	Choice
	Text
	ID
	IDs
	Position

	// Structure is fixed when the plan is made.
	TableName
	TableNames
	ModelName
	Name
	Names
	NodeName
	NodeNames
	Objects
	Weights

	// Expressions, by what they must give.
	Condition
	NumberExpression
	KeyExpression
	KeysExpression
	AnyExpression
	Features // if absent, the DAG's
)

var argTypeNames = [...]string{
	Count: "a whole number", Counts: "a list of whole numbers", Number: "a number", Numbers: "a list of numbers",
	Flag: "true or false", Choice: "a name", Text: "text", ID: "an id", IDs: "a list of ids", Position: "[score, id]",
	TableName: "a table", TableNames: "a list of tables", ModelName: "a model", Name: "a name", Names: "a list of names",
	NodeName: "a node", NodeNames: "a node or a list of nodes", Objects: "a list of objects",
	Weights:   "an object of numbers",
	Condition: "an expression giving true or false", NumberExpression: "an expression giving a number",
	KeyExpression: "an expression giving a key", KeysExpression: "an expression giving a key or a list of keys",
	AnyExpression: "an expression", Features: "an object of expressions giving numbers or labels",
}

func (t ArgType) String() string { return argTypeNames[t] }

// Accepts reports whether data, or an expression's result, of a type can suit.
func (t ArgType) Accepts(given value.Type) bool {
	element := given.Element()
	isKey := element.IsString() || element == value.Int || element == value.Float
	switch t {
	case Counts, Numbers:
		return element == value.Null || element.IsNumber()
	case IDs, KeysExpression, Position:
		return element == value.Null || isKey
	case Count, Number, NumberExpression:
		return given == value.Null || given.IsNumber()
	case Features:
		return given == value.Null || given.IsNumber() || given == value.Bool || given.IsString()
	case Flag, Condition:
		return given == value.Null || given == value.Bool
	case Choice:
		return given == value.Null || given.IsString()
	case Text, ID, KeyExpression:
		return given == value.Null || isKey && !given.IsList()
	}
	return true
}

// MostWeight bounds the numbers of Weights, so that no score overflows.
const MostWeight = 1_000_000

// All is the count of an argument that is absent and so bounds nothing.
const All = math.MaxInt32

// Check gives data its argument's form: a Count as an int of at most All, a Number
// as a float, ids as strings. Null becomes the default.
func (a *Arg) Check(v value.Value, bounds *limits.Limits) (value.Value, error) {
	if v.IsNull() {
		if a.Required && a.Type != ID && a.Type != IDs {
			return v, fault.Bad("%s is null, but needs %s", a.Name, a.Type)
		}
		v, _ = value.Of(a.Default)
		if v.IsNull() {
			return v, nil
		}
	}
	if !a.Type.Accepts(v.Type()) {
		return v, a.typeError(v)
	}
	switch a.Type {
	case Count:
		return a.count(v, bounds)
	case Number:
		return value.OfFloat(v.Float()), nil
	case Choice:
		if !slices.Contains(a.Choices, v.Str()) {
			return v, fault.Unknown(a.Name, v.Str(), a.Choices)
		}
	case Position:
		if v.Type() == value.Empty { // both of its parts are null
			return value.Value{}, nil
		}
		if _, ok := PositionOf(v); !ok {
			return v, a.typeError(v)
		}
	case Counts, Numbers, Text, ID, IDs:
		converted, err := v.Convert(convertedTypes[a.Type])
		if err != nil {
			return v, fault.Bad("%s needs %s: %v", a.Name, a.Type, err)
		}
		return converted, nil
	}
	return v, nil
}

var convertedTypes = [...]value.Type{Counts: value.Ints, Numbers: value.Floats, Text: value.String, ID: value.String, IDs: value.Strings}

func (a *Arg) count(v value.Value, bounds *limits.Limits) (value.Value, error) {
	switch n := v.Float(); {
	case n != math.Trunc(n) || n < float64(a.Min):
		return v, fault.Bad("%s is %s, but needs a whole number from %d up", a.Name, v, a.Min)
	case a.Limited && n > float64(bounds.Limit):
		return v, limits.Exceeded(a.Name+" "+v.String(), "limit", bounds.Limit)
	default:
		return value.OfInt(int64(min(n, All))), nil
	}
}

func (a *Arg) typeError(v value.Value) error {
	return fault.Bad("%s is %.80s, but needs %s", a.Name, v, a.Type)
}

// PositionOf reads [score, id].
func PositionOf(v value.Value) (table.Position, bool) {
	if v.Len() != 2 {
		return table.Position{}, false
	}
	score, err := v.At(0).Convert(value.Float)
	id, ok := v.At(1).ID()
	return table.Position{Score: score.Float(), ID: id}, ok && err == nil
}

// The arguments that the planner itself reads, of every node or weighted input.
var (
	Offset   = Arg{Name: "offset", Type: Count, Limited: true, Default: 0, Doc: "How many candidates to skip at the start of the output."}
	Limit    = Arg{Name: "limit", Type: Count, Limited: true, Doc: "How many candidates to keep after the offset."}
	When     = Arg{Name: "when", Type: Condition, Doc: "The node is skipped unless this is true."}
	Optional = Arg{Name: "optional", Type: Flag, Default: false, Doc: "If the node fails or runs out of time, skip it and list it in `degraded`."}
	Timeout  = Arg{Name: "timeout_ms", Type: Number, Doc: "The time that the node may take, counted from its start."}
	Cluster  = Arg{Name: "cluster", Type: Name, Doc: "The peer cluster to run in. Without it, wherever the node's tables are."}
	Weight   = Arg{Name: "weight", Type: Number, Default: 1, Doc: "How much this input counts."}
	Quota    = Arg{Name: "quota", Type: Count, Doc: "How many of this input's candidates take part."}

	Common = []Arg{Offset, Limit, When, Optional, Timeout, Cluster}
)
