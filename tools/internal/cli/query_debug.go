package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/tools/internal/explain"
)

type debugFlags struct {
	why   []string
	debug bool
}

func (f *debugFlags) addTo(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.why, "why", nil,
		"say why the item with this `ID` is shown or not; may be repeated")
	command.Flags().BoolVar(&f.debug, "debug", false, "show what each node did, also if the request fails")
}

func (r requestKeys) asksFor(key string) bool {
	return r[key] != nil && string(r[key]) != "false" && string(r[key]) != "null"
}

// ask adds the flags to a request, and reports whether its trace is to be shown.
func (f debugFlags) ask(request requestKeys) (showTrace bool) {
	if len(f.why) > 0 {
		request["why"], _ = json.Marshal(f.why) // strings cannot fail
	}
	switch {
	case request.asksFor("debug"):
		return true
	case f.debug:
		request["debug"] = json.RawMessage("true")
	case request.asksFor("why"): // only a trace tells which node leads to which
		request["debug"] = json.RawMessage(`{"candidates": 0}`)
	}
	return f.debug
}

// story is what became of one id.
type story struct {
	summary  []string // for each output
	verdicts []query.Verdict
}

// printExplained is printAnswer with the answer's why and trace.
func (p *printer) printExplained(response []byte, showTrace bool) error {
	var answer struct {
		Results members[json.RawMessage]
		Why     members[[]query.Verdict]
		Trace   *query.Trace
	}
	if json.Unmarshal(response, &answer) != nil || answer.Trace == nil {
		return p.printAnswer(response)
	}
	stories, summaries := []story{}, map[string][]string{}
	for _, id := range answer.Why {
		for _, output := range answer.Results {
			summaries[id.name] = append(summaries[id.name],
				explain.Summary(id.name, output.name, id.value, answer.Trace))
		}
		stories = append(stories, story{summaries[id.name], id.value})
	}
	if p.wantsJSON() {
		return p.printSummarized(response, summaries, showTrace)
	}
	err := p.print(nil, func(w io.Writer) {
		for _, s := range stories {
			s.write(w)
		}
		if showTrace {
			writeTrace(w, answer.Trace)
		}
	})
	return errors.Join(err, p.printAnswer(response))
}

func (p *printer) printSummarized(response []byte, summaries map[string][]string, showTrace bool) error {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(response, &keys); err != nil {
		return err
	}
	if len(summaries) > 0 {
		keys["why_summary"], _ = json.Marshal(summaries) // strings cannot fail
	}
	if !showTrace {
		delete(keys, "trace")
	}
	return p.print(keys, nil)
}

func (s story) write(w io.Writer) {
	for _, sentence := range s.summary {
		fmt.Fprintln(w, safe(sentence))
	}
	for _, v := range s.verdicts {
		fmt.Fprintf(w, "  At %s, it %s.\n", safe(v.Node), safe(v.Detail))
	}
	fmt.Fprintln(w)
}

func writeTrace(w io.Writer, trace *query.Trace) {
	const shown = 3
	var g grid
	g.add("node", "op", "status", "count", "wait µs", "took µs", "first candidates")
	for _, n := range trace.Nodes {
		var first []string
		for _, c := range n.Candidates[:min(shown, len(n.Candidates))] {
			first = append(first, c.ID)
		}
		if n.Error != nil {
			first = []string{n.Error.Message}
		}
		g.add(n.ID, n.Op, n.Status, n.Count, int(n.WaitUS), int(n.EndUS-n.StartUS), strings.Join(first, ", "))
	}
	g.write(w)
	fmt.Fprintln(w)
}

// printFailure shows the trace of a request that failed, if it has one.
func (p *printer) printFailure(err error) error {
	failure := query.FailureOf(err)
	if failure.Trace == nil {
		return nil
	}
	return p.print(failure, func(w io.Writer) { writeTrace(w, failure.Trace) })
}
