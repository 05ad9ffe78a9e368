package table

// Match says which words of a text a row must hold.
type Match uint8

// The ways to match.
const (
	AnyWord  Match = iota
	AllWords       // each in any of the fields
	Phrase         // next to each other and in order, in one field
	Prefix         // as AllWords, but the last need only start a word
)

// MatchNames names the ways to match, in their order.
var MatchNames = []string{"any", "all", "phrase", "prefix"}

// SearchField is a text field to search, and how much it counts.
type SearchField struct {
	Field  int
	Weight float64
}
