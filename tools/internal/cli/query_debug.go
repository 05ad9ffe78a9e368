package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/internal/query"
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

// ask adds the flags to a request.
func (f debugFlags) ask(request requestKeys) {
	if len(f.why) > 0 {
		request["why"], _ = json.Marshal(f.why) // strings cannot fail
	}
	if f.debug && !request.asksFor("debug") {
		request["debug"] = json.RawMessage("true")
	}
}

// printExplained is printAnswer with the answer's why and trace.
func (p *printer) printExplained(response []byte) error {
	var answer struct {
		Why     members[[]query.Verdict]
		Summary map[string][]string `json:"why_summary"`
		Trace   *query.Trace
	}
	if p.wantsJSON() || json.Unmarshal(response, &answer) != nil {
		return p.printAnswer(response)
	}
	err := p.print(nil, func(w io.Writer) {
		for _, id := range answer.Why {
			writeWhy(w, answer.Summary[id.name], id.value)
		}
		if answer.Trace != nil {
			writeTrace(w, answer.Trace)
		}
	})
	return errors.Join(err, p.printAnswer(response))
}

func writeWhy(w io.Writer, summary []string, verdicts []query.Verdict) {
	for _, sentence := range summary {
		fmt.Fprintln(w, safe(sentence))
	}
	for _, v := range verdicts {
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
