package plan

import "github.com/trawl/trawl/internal/base/limits"

// What compiling costs, in the units of limits.entries. A byte of an expression costs one.
const termCost, inputCost = 16, 64

// spend bounds the time and memory of a compilation. Templates multiply all that is
// written in them, which the count of nodes alone does not show.
func (c *compiler) spend(cost int) {
	const costPerPace = 256
	c.cost += cost
	if c.cost > max(c.limits.Entries, limits.Default().Entries) {
		bailOut(limits.Exceeded("the size of the DAG, with templates expanded,", "entries", c.limits.Entries))
	}
	c.unpaced += cost
	if c.pace != nil && c.unpaced >= costPerPace {
		c.unpaced = 0
		bailOut(c.pace())
	}
}

func (c *compiler) spendOnExpression(bytes int) {
	c.foresee(bytes)
	c.expanded += bytes
	c.spend(bytes)
}

// foresee refuses a DAG at once if expressions that are sure to come will take it past the limit.
func (c *compiler) foresee(bytes int) {
	if c.expanded+bytes > c.limits.ExpandedBytes {
		bailOut(limits.Exceeded("the length of the DAG's expressions, with templates and definitions written out,",
			"expanded_bytes", c.limits.ExpandedBytes))
	}
}
