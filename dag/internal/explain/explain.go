// Package explain sums up what became of an id, in a sentence that leads with the answer.
package explain

import (
	"fmt"
	"strings"

	"github.com/trawl/trawl/internal/query"
)

// Summary says where an id is shown in an output, or else which node lost it and why.
func Summary(id, output string, verdicts []query.Verdict, trace *query.Trace) string {
	s := search{inputs: map[string][]string{}, verdicts: map[string]query.Verdict{}, visited: map[string]bool{}}
	ran := map[string]bool{}
	for _, n := range trace.Nodes {
		s.inputs[n.ID] = n.Inputs
		ran[n.ID] = n.Status == query.StatusOK
	}
	for _, v := range verdicts {
		s.verdicts[v.Node] = v
	}
	if v := s.verdicts[output]; v.Outcome == query.Kept {
		return fmt.Sprintf("%s is shown at position %d of %s.", id, v.Position, output)
	}
	ends := s.ends(output)
	var losses []query.Verdict
	var skipped []string
	for _, v := range ends {
		if v.Outcome != query.Absent {
			losses = append(losses, v)
		} else if !ran[v.Node] && len(ends) > 1 {
			skipped = append(skipped, v.Node)
		}
	}
	if len(losses) == 0 && len(ends) == 1 {
		losses = ends
	}
	return fmt.Sprintf("%s is not shown in %s: %s%s", id, output, cause(output, losses), notAsked(skipped))
}

func cause(output string, losses []query.Verdict) string {
	switch {
	case len(losses) == 0:
		return "none of the channels that lead there found it."
	case losses[0].Node == output:
		return fmt.Sprintf("it %s.", losses[0].Detail)
	}
	return fmt.Sprintf("at %s, it %s.%s", losses[0].Node, losses[0].Detail, others(len(losses)-1))
}

func notAsked(channels []string) string {
	const named = 3
	switch n := len(channels); {
	case n == 0:
		return ""
	case n == 1:
		return fmt.Sprintf(" The channel %s was skipped.", channels[0])
	case n > named:
		return fmt.Sprintf(" The channels %s and %d more were skipped.", strings.Join(channels[:named], ", "), n-named)
	}
	return fmt.Sprintf(" The channels %s were skipped.", strings.Join(channels, ", "))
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
