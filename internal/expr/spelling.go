package expr

import (
	"slices"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/value"
)

// spelledAlike returns the operands of a comparison. If one is of a text field, the other is spelled
// as such fields are stored.
func (c *compiler) spelledAlike(operands ...*node) []*node {
	if !slices.ContainsFunc(operands, holdsText) {
		return operands
	}
	for i, n := range operands {
		if !n.text && n.typ.Element() == value.String {
			operands[i] = c.apply(opPlainText, n.typ, n)
		}
	}
	return operands
}

func holdsText(n *node) bool {
	return n.text || (n.op == opCoalesce || n.op == opChoose || n.op == opList) && slices.ContainsFunc(n.args, holdsText)
}

func (e *evaluator) plainText(n *node) value.Column {
	out := e.eval(n.args[0])
	out.Strings = plainTexts(e.arena, out.Strings)
	if out.Type == value.Strings {
		lists := value.Values.Make(e.arena, len(out.Lists))
		for i, list := range out.Lists {
			lists[i] = value.OfStrings(plainTexts(e.arena, list.Strings()))
		}
		out.Lists = lists
	}
	return out
}

func plainTexts(a *arena.Arena, texts []string) []string {
	if !slices.ContainsFunc(texts, func(text string) bool { return value.PlainText(text) != text }) {
		return texts
	}
	plain := arena.Strings.Make(a, len(texts))
	for i, text := range texts {
		plain[i] = value.PlainText(text)
	}
	return plain
}
