package graph

// Items gives the ids that it is given.
type Items struct {
	IDs     Arg[[]string]  `json:"ids,omitzero"`
	Scores  Arg[[]float64] `json:"scores,omitzero"`
	Where   string         `json:"where,omitzero"`
	Exclude []string       `json:"exclude,omitzero"`
}

func (Items) name() string { return "items" }

// Get gives the keys that a kv or dense table has, with their fields as columns.
type Get struct {
	Table   string        `json:"table,omitzero"`
	Keys    Arg[[]string] `json:"keys,omitzero"`
	Where   string        `json:"where,omitzero"`
	Exclude []string      `json:"exclude,omitzero"`
}

func (Get) name() string { return "get" }

// List gives the entries of one key of a kvv table.
type List struct {
	Table   string      `json:"table,omitzero"`
	Key     Arg[string] `json:"key,omitzero"`
	Where   string      `json:"where,omitzero"`
	Exclude []string    `json:"exclude,omitzero"`
}

func (List) name() string { return "list" }

// X2I gives the entries of a kvv table that its input's candidates lead to.
type X2I struct {
	In         string   `json:"in,omitzero"`
	Table      string   `json:"table,omitzero"`
	By         string   `json:"by,omitzero"` // an expression for the keys; id by default
	PerTrigger Arg[int] `json:"per_trigger,omitzero"`
	Combine    string   `json:"combine,omitzero"` // "sum" or "max"
	Where      string   `json:"where,omitzero"`
	Exclude    []string `json:"exclude,omitzero"`
}

func (X2I) name() string { return "x2i" }

// Search gives the rows of a kv table that pass a filter, and hold some words.
type Search struct {
	Table   string             `json:"table,omitzero"`
	Text    Arg[string]        `json:"text,omitzero"`
	Field   string             `json:"field,omitzero"`
	Fields  map[string]float64 `json:"fields,omitzero"` // in place of Field, with weights
	Match   string             `json:"match,omitzero"`  // "any", "all", "phrase" or "prefix"
	By      string             `json:"by,omitzero"`     // an expression for the score
	Sort    []SortKey          `json:"sort,omitzero"`
	After   Arg[[]any]         `json:"after,omitzero"` // a score, or a value for each key of Sort; then an id
	Where   string             `json:"where,omitzero"`
	Exclude []string           `json:"exclude,omitzero"`
}

func (Search) name() string { return "search" }

// SortKey is one of the values that a [Search] or a [Sort] sorts by.
type SortKey struct {
	By    string `json:"by,omitzero"`    // an expression
	Order string `json:"order,omitzero"` // "asc" or "desc"
}

// Count counts the rows of Table that a [Search] would find, or the candidates of In.
type Count struct {
	In      string             `json:"in,omitzero"`
	Table   string             `json:"table,omitzero"`
	Text    Arg[string]        `json:"text,omitzero"`
	Field   string             `json:"field,omitzero"`
	Fields  map[string]float64 `json:"fields,omitzero"`
	Match   string             `json:"match,omitzero"`
	By      string             `json:"by,omitzero"`  // an expression for the values to count by
	Sum     string             `json:"sum,omitzero"` // an expression for what a row adds in place of 1
	Where   string             `json:"where,omitzero"`
	Exclude []string           `json:"exclude,omitzero"`
}

func (Count) name() string { return "count" }

// ANN gives the vectors nearest to Vector, or to those of its input's candidates.
type ANN struct {
	In         string         `json:"in,omitzero"`
	Table      string         `json:"table,omitzero"`
	Vector     Arg[[]float64] `json:"vector,omitzero"`
	From       string         `json:"from,omitzero"`    // the table of the input's vectors
	Combine    string         `json:"combine,omitzero"` // "max" or "mean"
	Weighted   Arg[bool]      `json:"weighted,omitzero"`
	PerTrigger Arg[int]       `json:"per_trigger,omitzero"`
	Exact      Arg[bool]      `json:"exact,omitzero"`
	EF         Arg[int]       `json:"ef,omitzero"`
	NProbe     Arg[int]       `json:"nprobe,omitzero"`
	Where      string         `json:"where,omitzero"`
	Exclude    []string       `json:"exclude,omitzero"`
}

func (ANN) name() string { return "ann" }

// Walk spreads its input's scores along a path of kvv tables.
type Walk struct {
	In       string    `json:"in,omitzero"`
	Path     []string  `json:"path,omitzero"`
	Fanout   Arg[int]  `json:"fanout,omitzero"`
	Beam     Arg[int]  `json:"beam,omitzero"`
	Weighted Arg[bool] `json:"weighted,omitzero"`
	Where    string    `json:"where,omitzero"`
	Exclude  []string  `json:"exclude,omitzero"`
}

func (Walk) name() string { return "walk" }
