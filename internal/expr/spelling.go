package expr

import (
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// spelledAlike returns the operands of a comparison. If one is stored in a spelling of its own, as
// a text field or an int key is, the other is given that spelling.
func (c *compiler) spelledAlike(operands ...*node) []*node {
	i := slices.IndexFunc(operands, func(n *node) bool { return spellingOf(n) != nil })
	if i < 0 {
		return operands
	}
	spell := spellingOf(operands[i])
	for i, n := range operands {
		if n.spell == nil && n.typ.Element() == value.String {
			operands[i] = fold(c, &node{op: opRespell, typ: n.typ, args: []*node{n}, spell: spell})
		}
	}
	return operands
}

func spellingOf(n *node) func(string) string {
	if n.op == opCoalesce || n.op == opChoose || n.op == opList {
		for _, arg := range n.args {
			if spell := spellingOf(arg); spell != nil {
				return spell
			}
		}
	}
	return n.spell
}

func respell(a *arena.Arena, c value.Column, spell func(string) string) value.Column {
	c.Strings = respellAll(a, c.Strings, spell)
	if c.Type == value.Strings {
		lists := value.Values.Make(a, len(c.Lists))
		for i, list := range c.Lists {
			lists[i] = value.OfStrings(respellAll(a, list.Strings(), spell))
		}
		c.Lists = lists
	}
	return c
}

func respellAll(a *arena.Arena, texts []string, spell func(string) string) []string {
	if !slices.ContainsFunc(texts, func(text string) bool { return spell(text) != text }) {
		return texts
	}
	spelled := arena.Strings.Make(a, len(texts))
	for i, text := range texts {
		spelled[i] = spell(text)
	}
	return spelled
}
