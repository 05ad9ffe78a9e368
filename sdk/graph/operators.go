package graph

// Filter keeps the candidates that pass.
type Filter struct {
	In      string   `json:"in,omitzero"`
	Where   string   `json:"where,omitzero"`
	Exclude []string `json:"exclude,omitzero"`
}

func (Filter) name() string { return "filter" }

// Join adds the fields of a kv table's rows as columns.
type Join struct {
	In       string    `json:"in,omitzero"`
	Table    string    `json:"table,omitzero"`
	On       string    `json:"on,omitzero"` // an expression for the key; id by default
	Fields   []string  `json:"fields,omitzero"`
	Prefix   string    `json:"prefix,omitzero"`
	Required Arg[bool] `json:"required,omitzero"`
}

func (Join) name() string { return "join" }

// Features adds fields from an outside feature store as columns.
type Features struct {
	In     string   `json:"in,omitzero"`
	Store  string   `json:"store,omitzero"`
	On     string   `json:"on,omitzero"` // an expression for the key; id by default
	Fields []string `json:"fields,omitzero"`
	Prefix string   `json:"prefix,omitzero"`
}

func (Features) name() string { return "features" }

// Score scores by an expression, and sorts.
type Score struct {
	In   string `json:"in,omitzero"`
	Expr string `json:"expr,omitzero"`
	As   string `json:"as,omitzero"` // a column for the value, in place of the score
}

func (Score) name() string { return "score" }

// Similarity scores by the similarity to Vector, or to the candidates of the node To.
type Similarity struct {
	In       string         `json:"in,omitzero"`
	Table    string         `json:"table,omitzero"`
	Vector   Arg[[]float64] `json:"vector,omitzero"`
	To       string         `json:"to,omitzero"`
	From     string         `json:"from,omitzero"` // the table of To's vectors
	Weighted Arg[bool]      `json:"weighted,omitzero"`
	As       string         `json:"as,omitzero"` // a column for the value, in place of the score
}

func (Similarity) name() string { return "similarity" }

// Model scores by the prediction of a stored model.
type Model struct {
	In       string            `json:"in,omitzero"`
	Model    string            `json:"model,omitzero"`
	Features map[string]string `json:"features,omitzero"` // an expression for each of the model's; by default, the DAG's
	Missing  Arg[float64]      `json:"missing,omitzero"`  // a value that stood for a missing one in training
	As       string            `json:"as,omitzero"`       // a column for the value, in place of the score
}

func (Model) name() string { return "model" }

// Normalize rescales the scores.
type Normalize struct {
	In     string `json:"in,omitzero"`
	Method string `json:"method,omitzero"` // "minmax", "zscore" or "rank"
}

func (Normalize) name() string { return "normalize" }

// Sort orders by score.
type Sort struct {
	In    string     `json:"in,omitzero"`
	Sort  []SortKey  `json:"sort,omitzero"`  // in place of the score
	After Arg[[]any] `json:"after,omitzero"` // a value for each key of Sort, then an id
}

func (Sort) name() string { return "sort" }

// Merge makes one list of many.
type Merge struct {
	In     []Input      `json:"in,omitzero"`
	Method string       `json:"method,omitzero"` // "rrf", "sum", "max", "snake" or "priority"
	K      Arg[float64] `json:"k,omitzero"`
}

func (Merge) name() string { return "merge" }

// Cap keeps at most Max candidates for each value of the expression By.
type Cap struct {
	In  string   `json:"in,omitzero"`
	By  string   `json:"by,omitzero"`
	Max Arg[int] `json:"max,omitzero"` // may be an [Expr]
}

func (Cap) name() string { return "cap" }

// Scatter reorders so that like candidates are apart.
type Scatter struct {
	In    string `json:"in,omitzero"`
	Rules []Rule `json:"rules,omitzero"`
}

func (Scatter) name() string { return "scatter" }

// Diversify reorders by score and by the distance between vectors.
type Diversify struct {
	In     string       `json:"in,omitzero"`
	Table  string       `json:"table,omitzero"`
	Method string       `json:"method,omitzero"` // "mmr" or "dpp"
	Lambda Arg[float64] `json:"lambda,omitzero"`
}

func (Diversify) name() string { return "diversify" }

// Pin places the candidates of its second input at fixed positions in its first.
type Pin struct {
	In        [2]string  `json:"in,omitzero"`
	Positions Arg[[]int] `json:"positions,omitzero"`
}

func (Pin) name() string { return "pin" }

// Layout fills fixed slots, and the other positions from its input so that like candidates are apart.
type Layout struct {
	In    string `json:"in,omitzero"`
	Slots []Slot `json:"slots,omitzero"`
	Rules []Rule `json:"rules,omitzero"`
}

func (Layout) name() string { return "layout" }

// Slot is the positions, from 1, that a [Layout] gives to the first candidates of a node.
type Slot struct {
	Node      string     `json:"node,omitzero"`
	Positions Arg[[]int] `json:"positions,omitzero"`
}

// Switch gives the candidates of the first case that holds, and does not run the others.
type Switch struct {
	Cases []Case `json:"cases,omitzero"`
}

func (Switch) name() string { return "switch" }

// Case is a node that a [Switch] may choose. The last has no When.
type Case struct {
	When string `json:"when,omitzero"`
	Node string `json:"node,omitzero"`
}

// Sample shuffles, the same way for the same seed.
type Sample struct {
	In       string      `json:"in,omitzero"`
	Seed     Arg[string] `json:"seed,omitzero"`
	Weighted Arg[bool]   `json:"weighted,omitzero"`
}

func (Sample) name() string { return "sample" }

// Gather sorts, and marks where the partial results of shards come together.
type Gather struct {
	In string `json:"in,omitzero"`
}

func (Gather) name() string { return "gather" }

// Subgraph runs a [Template], or the stored DAG "dags/NAME". With Each it runs it once for each
// instance, and only a [Merge] may take it as input. Its [Node] takes no argument but ID.
type Subgraph struct {
	In       string          `json:"in,omitzero"`
	Template string          `json:"template,omitzero"`
	Each     Arg[[]Instance] `json:"each,omitzero"`
	Params   map[string]any  `json:"params,omitzero"` // without Each, as in an [Instance]
}

func (Subgraph) name() string { return "subgraph" }

// Input is a node that a [Merge] takes.
type Input struct {
	Node   string       `json:"node,omitzero"`
	Weight Arg[float64] `json:"weight,omitzero"`
	Quota  Arg[int]     `json:"quota,omitzero"`
}

// Rule lets at most Max of any Window neighbours share a value of the expression By.
type Rule struct {
	By     string   `json:"by,omitzero"`
	Window Arg[int] `json:"window,omitzero"`
	Max    Arg[int] `json:"max,omitzero"`
}

// Instance is one run of a template. A request may give a slice of them as a parameter.
type Instance struct {
	Name   string         `json:"name,omitzero"`
	Params map[string]any `json:"params,omitzero"` // give text that may start with $ as a Val
	In     string         `json:"in,omitzero"`     // in place of the subgraph's
	When   string         `json:"when,omitzero"`
	Weight Arg[float64]   `json:"weight,omitzero"`
	Quota  Arg[int]       `json:"quota,omitzero"`
}
