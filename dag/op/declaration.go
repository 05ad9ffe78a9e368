// Package op is the interface between the planner and the operators. An operator
// declares its arguments once; the checks, the JSON Schema and the reference page
// all come from that declaration. Not a stable API.
package op

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/expr"
	"github.com/trawl/trawl/internal/table"
)

// Declaration describes an operator.
type Declaration struct {
	Name, Doc string
	Recall    bool // it starts new candidates, with itself as their channel
	TakesIDs  bool // its candidates are ids that the request gives
	Gathers   bool // the chain of nodes that leads to it from a scan runs on each shard
	Totals    bool // it sums up all shards or all of its input, so it never runs in such a chain
	Inputs    Arity
	Limit     int // the default limit; 0 keeps all
	Args      []Arg

	// Compile reads a node's arguments once, when its plan is made.
	Compile func(Compiler) Run
}

// Run makes a node's candidates; a recall operator returns a new batch. It may
// stop at the first Need of them, and the runner drops what is over. Many requests
// call one Run at once.
type Run func(*Context) (*batch.Batch, error)

// Scan finds the best rows of a table: a list for each query of the probe, or one if it
// has none. It may read other tables by the ids of those rows, and any node but its input.
type Scan func(*Context, table.Probe) ([][]table.Hit, error)

// Summary is a scan whose results cannot be merged by score: it gives a new batch with what its node needs to
// merge them as columns, the same on every shard. It is not asked for a probe with Only.
type Summary func(*Context, table.Probe) (*batch.Batch, error)

// Summaries makes a Summary on every shard of a table.
type Summaries func(*Context, table.Probe) ([]*batch.Batch, error)

// Arity says what an operator takes as "in".
type Arity uint8

// The arities.
const (
	OneInput Arity = iota
	NoInput
	OptionalInput
	TwoInputs
	WeightedInputs // any number, each with a weight and quota; subgraphs too
)

// Compiler hands an operator its node's arguments, already checked against the
// declaration. A method that meets a wrong DAG does not return: like Refuse, it
// ends the compilation.
type Compiler interface {
	Given(arg string) bool    // it is there and not null
	Mentions(arg string) bool // it is there
	Inputs() []Input
	Operand(arg string) *Operand
	Table(arg string) Table
	Tables(arg string) []Table
	Model(arg string) table.Model
	Store(arg string) table.FeatureStore
	Name(arg string) string
	Names(arg string) []string
	Nodes(arg string) []int
	Objects(arg string) []Compiler
	Weights(arg string) map[string]float64
	Tuple(arg string) *Term // a list of mixed types, for EvalTuple

	// Expression returns nil for an argument that is absent and has no default, and for one
	// that Varies but is given as data.
	Expression(arg string, sees Sees) *Expr

	// Features returns the needed ones, in order, from the argument or else from the DAG. After them come any others
	// that the node must give its candidates as columns.
	Features(arg string, needed []string) []Feature

	// Spelling is that of the node's candidates. A recall node takes it from its tables, so ask for those first.
	Spelling() Spelling

	// Makes declares a column of the node's output.
	Makes(name string, t value.Type) *Column

	// Scans declares the node's scan of a table. It returns a scan that runs the given one
	// on every shard of the table, and merges their hits.
	Scans(t Table, scan Scan) Scan

	// Summarizes declares the summary of a node that Scans the table.
	Summarizes(t Table, summary Summary) Summaries

	// ReadsByOtherKeys declares that a table is read by keys other than the candidates' ids.
	ReadsByOtherKeys(t Table)

	// Chooses declares that the node reads only the input that Choose picks by these conditions.
	Chooses(conditions []*Expr)

	// Explains gives the node an account of the ids that it drops or does not find.
	Explains(Explain)

	// Refuse ends the compilation, unless err is nil.
	Refuse(err error)
}

// Table is a table that a node reads.
type Table struct {
	Name   string
	Index  int
	Schema *table.Schema
}

// Column is a column that a node makes.
type Column struct {
	Name string
	// Wanted tells, once the plan is whole, whether anything reads the column.
	Wanted bool
}

// Input is one of a node's inputs.
type Input struct {
	Node          int
	Weight, Quota *Operand // under WeightedInputs
}

// Sees says what an expression may read besides parameters and other nodes.
type Sees struct {
	Candidate bool          // id and table fields
	Score     bool          // score
	Made      bool          // the columns that this node has declared
	Input     bool          // the input's position, columns and channels
	Entry     *table.Schema // entry.score and entry.FIELD
}

// InputCandidates is all that is known of the candidates of a node's input.
var InputCandidates = Sees{Candidate: true, Score: true, Input: true}

// Source is where the value of a name in an expression comes from.
type Source struct {
	Kind         expr.Kind
	Label        string // as written
	Type         value.Type
	Column       string
	Node         int // -1 for a channel that does not exist
	Table, Field int
	Term         *Term // for Dollar
}
