package operators

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/query"
)

var checkedColumns = []string{"trigger", "times", "price", "x"}

// randomDAG makes some random nodes and then one of the given operator.
func randomDAG(s *shop, seed uint64, last string) *model {
	m := &model{shop: s, r: rand.New(rand.NewPCG(seed, 1))}
	m.add("items", true)
	m.where = pick(m.r, append(slices.Sorted(maps.Keys(dagWheres)), "", "", "")...)
	m.add("items", false)
	for range m.r.IntN(6) {
		operator := pick(m.r, All()...)
		m.add(operator.Name, operator.Recall && m.r.IntN(3) == 0)
	}
	m.add(last, false)
	m.chooseOutputs()
	return m
}

func (m *model) request() map[string]any {
	// This node makes every checked column exist in some output.
	nodes, outputs := []args{
		{"id": "a", "op": "list", "table": "lists", "key": nil}, {"id": "b", "op": "x2i", "in": "a", "table": "lists"},
		{"id": "c", "op": "merge", "in": []string{"a", "b"}}, {"id": "d", "op": "join", "in": "c", "table": "items"},
		{"id": "columns", "op": "score", "in": "d", "expr": 1.5, "as": "x"},
	}, []string{"columns"}
	for _, s := range m.steps {
		nodes = append(nodes, s.args)
	}
	dag := args{
		"params": args{"budget": args{"default": 4}}, "nodes": nodes, "fields": checkedColumns,
		"outputs": slices.Concat(m.outputs, outputs),
	}
	if m.where != "" {
		dag["where"] = m.where
	}
	return args{"dag": dag}
}

func (m *model) String() string {
	lines := []string{fmt.Sprintf("where %q, outputs %v", m.where, m.outputs)}
	for _, s := range m.steps {
		line, _ := json.Marshal(s.args)
		lines = append(lines, string(line))
	}
	return strings.Join(lines, "\n")
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-5*max(1, math.Abs(a)) }

func (s *step) differences(got answer) error {
	var gotIDs, wantIDs []string
	for _, c := range got.Results[s.name()] {
		gotIDs = append(gotIDs, c.ID)
	}
	for _, c := range s.out {
		wantIDs = append(wantIDs, c.id)
	}
	if !slices.Equal(gotIDs, wantIDs) {
		return fmt.Errorf("got ids %v\nwant    %v", gotIDs, wantIDs)
	}
	for i, c := range got.Results[s.name()] {
		want := s.out[i]
		if !near(c.Score, want.score) || !maps.EqualFunc(c.Channels, want.channels, near) {
			return fmt.Errorf("got %+v, want %+v", c, want)
		}
		for _, column := range checkedColumns {
			a, aNumber := c.Fields[column].(float64)
			b, bNumber := want.columns[column].(float64)
			if c.Fields[column] != want.columns[column] && (!aNumber || !bNumber || !near(a, b)) {
				return fmt.Errorf("column %s: got %+v, want %+v", column, c, want)
			}
		}
	}
	warning := fmt.Sprintf("node %s: dropped %d ", s.name(), s.dropped)
	warned := slices.ContainsFunc(got.Warnings, func(w string) bool { return strings.HasPrefix(w, warning) })
	if len(s.out) > 0 && warned != (s.dropped > 0) {
		return fmt.Errorf("%d were dropped, but the warnings are %q", s.dropped, got.Warnings)
	}
	return nil
}

func TestEachOperatorAgreesWithTheModel(t *testing.T) {
	s := newShop(rand.New(rand.NewPCG(1, 1)))
	setups := []setup{serve(t, s, 1, 1, false, false), serve(t, s, 8, 9, false, false), serve(t, s, 8, 2, true, true)}
	for i, operator := range All() {
		t.Run(operator.Name, func(t *testing.T) {
			candidates := 0
			for seed := range uint64(25) {
				m := randomDAG(s, 1000*uint64(i)+seed, operator.Name)
				candidates += len(m.now.out)
				checkSetups(t, m, setups)
			}
			if candidates < 50 {
				t.Fatalf("the random nodes gave only %d candidates, which tests little", candidates)
			}
		})
	}
}

func checkSetups(t *testing.T, m *model, setups []setup) {
	t.Helper()
	var first answer
	for i, served := range setups {
		got, err := served.ask(m.request())
		if err != nil {
			t.Fatalf("%s: %v\n%v", served.name, err, m)
		}
		for _, s := range m.steps {
			if !slices.Contains(m.outputs, s.name()) {
				continue
			}
			if err := s.differences(got); err != nil {
				t.Fatalf("%s, node %s: %v\n%v", served.name, s.name(), err, m)
			}
		}
		if i == 0 {
			first = got
		} else if !reflect.DeepEqual(got, first) {
			t.Fatalf("%s differs in some bit from %s\n%v", served.name, setups[0].name, m)
		}
	}
}

// verdict is what why should say of an id; the outcome is empty if it should say nothing.
func (s *step) verdict(id string) (query.Outcome, int) {
	is := func(c candidate) bool { return c.id == id }
	received := slices.ContainsFunc(s.inputs, func(in *step) bool { return holds(in.out, id) })
	switch {
	case !received && !slices.Contains(recallOps, s.args["op"].(string)):
		return "", 0
	case holds(s.out, id):
		return query.Kept, slices.IndexFunc(s.out, is) + 1
	case holds(s.uncut, id):
		return query.Cut, slices.IndexFunc(s.uncut, is) + 1
	}
	return cmp.Or(s.reasons[id], query.Absent), 0
}

func TestWhyAgreesWithTheModelAndChangesNoResult(t *testing.T) {
	s := newShop(rand.New(rand.NewPCG(2, 2)))
	served, seen := serve(t, s, 3, 2, false, false), map[query.Outcome]int{}
	for seed := range uint64(200) {
		m := randomDAG(s, seed, All()[int(seed)%len(All())].Name)
		plain, err := served.ask(m.request())
		request, asked := m.request(), append(some(m.r, s.ids, 12), "nowhere")
		request["why"], request["debug"] = asked, true
		got, whyErr := served.ask(request)
		if err != nil || whyErr != nil || !reflect.DeepEqual(got.Results, plain.Results) {
			t.Fatalf("why changed the results (%v, %v)\n%v", err, whyErr, m)
		}
		for _, id := range asked {
			for _, s := range m.needed() {
				var verdict query.Verdict
				if i := slices.IndexFunc(got.Why[id], func(v query.Verdict) bool {
					return v.Node == s.name()
				}); i >= 0 {
					verdict = got.Why[id][i]
				}
				outcome, position := s.verdict(id)
				seen[outcome]++
				if verdict.Outcome != outcome || position > 0 && verdict.Position != position {
					t.Fatalf("%s at %s: got %+v, want %s at %d\n%v", id, s.name(), verdict, outcome, position, m)
				}
			}
		}
	}
	for _, outcome := range []query.Outcome{
		query.Kept, query.Absent, query.Filtered, query.Excluded, query.Cut, query.Capped,
	} {
		if seen[outcome] == 0 {
			t.Errorf("no id was ever %s", outcome)
		}
	}
}

func TestWeightedSampleDrawsInProportionToScore(t *testing.T) {
	served, first := serve(t, newShop(rand.New(rand.NewPCG(3, 3))), 1, 1, false, false), map[string]float64{}
	const draws = 2000
	for seed := range draws {
		got, err := served.ask(args{"params": args{"seed": seed},
			"dag": args{"params": args{"seed": args{}}, "nodes": []args{
				{"id": "all", "op": "items", "ids": []string{"a", "b", "c", "d"}, "scores": []float64{1, 3, 6, 0}},
				{"id": "one", "op": "sample", "in": "all", "seed": "$seed", "weighted": true, "limit": 1},
			}}})
		if err != nil {
			t.Fatal(err)
		}
		first[got.Results["one"][0].ID] += 1.0 / draws
	}
	for id, want := range map[string]float64{"a": 0.1, "b": 0.3, "c": 0.6, "d": 0} {
		if math.Abs(first[id]-want) > 0.03 {
			t.Errorf("%s came first in %.3f of the draws, want %.1f", id, first[id], want)
		}
	}
}
