// Package explain sums up what became of an id, in a sentence that leads with the answer.
package explain

import (
	"fmt"
	"slices"

	"github.com/trawl/trawl/internal/query"
)

// Summary says where an id is shown in an output, or else which node lost it and why.
func Summary(id, output string, verdicts []query.Verdict, trace *query.Trace) string {
	s := search{inputs: map[string][]string{}, verdicts: map[string]query.Verdict{}, visited: map[string]bool{}}
	for _, n := range trace.Nodes {
		s.inputs[n.ID] = n.Inputs
	}
	for _, v := range verdicts {
		s.verdicts[v.Node] = v
	}
	if v := s.verdicts[output]; v.Outcome == query.Kept {
		return fmt.Sprintf("%s is shown at position %d of %s.", id, v.Position, output)
	}
	ends := s.ends(output)
	losses := slices.DeleteFunc(slices.Clone(ends), func(v query.Verdict) bool { return v.Outcome == query.Absent })
	switch {
	case len(losses) > 0:
		ends = losses
	case len(ends) != 1:
		return fmt.Sprintf("%s is not shown in %s: none of the channels that lead there found it.", id, output)
	}
	if ends[0].Node == output {
		return fmt.Sprintf("%s is not shown in %s: it %s.", id, output, ends[0].Detail)
	}
	return fmt.Sprintf("%s is not shown in %s: at %s, it %s.%s",
		id, output, ends[0].Node, ends[0].Detail, others(len(ends)-1))
}

func others(channels int) string {
	switch channels {
	case 0:
		return ""
	case 1:
		return " One other channel lost it too."
	}
	return fmt.Sprintf(" %d other channels lost it too.", channels)
}

// search walks a DAG backwards. It follows inputs alone, so that a node which only feeds an
// exclusion or an argument is never blamed.
type search struct {
	inputs   map[string][]string
	verdicts map[string]query.Verdict
	visited  map[string]bool
}

// ends returns the last word on the id along each way into a node.
func (s search) ends(node string) (ends []query.Verdict) {
	if s.visited[node] {
		return nil
	}
	s.visited[node] = true
	if v, judged := s.verdicts[node]; judged {
		return []query.Verdict{v}
	}
	for _, input := range s.inputs[node] {
		ends = append(ends, s.ends(input)...)
	}
	return ends
}
