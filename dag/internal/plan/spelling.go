package plan

import (
	"slices"

	"github.com/trawl/trawl/dag/op"
)

// identities is what is known of the ids of a node's candidates.
type identities struct {
	Spelling op.Spelling // of them all, or AsWritten if they differ

	given      bool          // some may come straight from the request
	named      []op.Table    // by its arguments; a recall node looks its triggers up in the first
	meets      []op.Spelling // of what its candidates are otherwise looked up in
	triggers   *Node         // the input of a recall node
	triggersIn []op.Spelling // of the tables that its expressions read for those
	compared   []*Node       // the nodes that its arguments name, as exclude does
}

// Spelling implements op.Compiler.
func (a *arguments) Spelling() op.Spelling { return a.node.Spelling }

// inheritSpelling starts a node's identities, once it has its inputs.
func (n *Node) inheritSpelling(found map[string]op.Spelling) {
	n.Spelling = found[n.Name]
	n.given = n.Operator.TakesIDs
	for i, feeder := range n.feeders {
		n.given = n.given || feeder.given
		if i == 0 {
			n.Spelling = feeder.Spelling
		} else if feeder.Spelling != n.Spelling {
			n.Spelling = op.AsWritten
		}
	}
}

// noteTable records a table that an argument names.
func (n *Node) noteTable(t op.Table, arg *op.Arg) {
	if arg.OfTriggers {
		n.named = slices.Insert(n.named, 0, t)
		return
	}
	n.named = append(n.named, t)
	if n.Operator.Recall {
		n.Spelling = op.CandidateSpelling(t.Schema)
	}
}

// noteReadAsText keeps a node's ids as the request wrote them, since they go where the plan cannot follow.
func (n *Node) noteReadAsText() {
	if n.given {
		n.meets = append(n.meets, op.AsWritten)
	}
}

// findSpellings finds, by name, the nodes whose ids come from the request and are to be respelled. Ids that are
// passed on, merged or compared are of one kind. A kind takes the spelling on which all the tables that it meets agree.
func findSpellings(c *compiler) map[string]op.Spelling {
	kinds := kinds{}
	for _, n := range c.Nodes {
		for _, other := range slices.Concat(n.feeders, n.compared) {
			kinds.unite(n, other)
		}
	}
	agreed := map[*Node]op.Spelling{}
	meet := func(n *Node, spellings ...op.Spelling) {
		kind := kinds.of(n)
		for _, spelling := range spellings {
			if earlier, met := agreed[kind]; met && earlier != spelling {
				spelling = op.AsWritten
			}
			agreed[kind] = spelling
		}
	}
	for _, n := range c.Nodes {
		meet(n, n.meets...)
		switch {
		case !n.Operator.Recall:
			meet(n, n.keysByID(n.named)...)
		case n.named != nil:
			meet(n, n.Spelling)
			if n.triggers != nil {
				meet(n.triggers, slices.Concat(n.triggersIn, n.keysByID(n.named[:1]))...)
			}
		}
	}
	for _, out := range c.Outputs {
		for _, fetch := range c.Fetches {
			meet(out.Node, op.KeySpelling(c.catalog.Schemas[fetch.Table]))
		}
	}
	found := map[string]op.Spelling{}
	for _, n := range c.Nodes {
		if spelling := agreed[kinds.of(n)]; n.Operator.TakesIDs && spelling != op.AsWritten {
			found[n.Name] = spelling
		}
	}
	return found
}

// keysByID returns the spellings of those tables that the node reads by its input's ids.
func (n *Node) keysByID(tables []op.Table) (spellings []op.Spelling) {
	for _, t := range tables {
		if !slices.Contains(n.byOtherKeys, t.Index) {
			spellings = append(spellings, op.KeySpelling(t.Schema))
		}
	}
	return spellings
}

// kinds is disjoint sets of nodes. Each node leads to the one that stands for its set.
type kinds map[*Node]*Node

func (k kinds) of(n *Node) *Node {
	if k[n] == nil {
		return n
	}
	k[n] = k.of(k[n])
	return k[n]
}

func (k kinds) unite(a, b *Node) {
	if a, b = k.of(a), k.of(b); a != b {
		k[a] = b
	}
}
