package expr

import (
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
)

// elementBytes is the most that a list's element takes, beside its text.
const elementBytes = 17

// withinBudget reports whether the arena may grow by so many bytes. If not, the evaluation has failed.
func (e *evaluator) withinBudget(bytes int) bool {
	if e.mostBytes > 0 && e.err == nil && e.arena.Grown()+bytes > e.mostBytes {
		e.err = limits.Exceeded("the memory that the expression needs for its candidates", "scratch_bytes", e.mostBytes)
	}
	return e.err == nil
}

// checkSize refuses a column whose rows share long values, as whatever reads it pays for each row in full.
func (e *evaluator) checkSize(c value.Column) value.Column {
	if c.Len == 1 {
		return c
	}
	size := 0
	for _, text := range c.Strings {
		size += len(text)
	}
	for i := 0; i < len(c.Lists) && size <= e.mostBytes; i++ {
		size += elementBytes * c.Lists[i].Len()
		if c.Lists[i].Type() == value.Strings {
			for _, text := range c.Lists[i].Strings() {
				size += len(text)
			}
		}
	}
	if size > 0 && !e.withinBudget(size) {
		return nullColumn(e.arena, c.Type)
	}
	return c
}
