package operators

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

func init() {
	modelled["layout"] = (*model).layoutOp
	modelled["switch"] = (*model).switchOp
}

// dagWheres may read the first node, which is private.
var dagWheres = map[string]func(m *model, id string) bool{
	"items.stock != 1":         func(m *model, id string) bool { return m.items[id].stock != 1 },
	"id not in values($n0.id)": func(m *model, id string) bool { return !holds(m.steps[0].out, id) },
	"exists(items) && len(items.tags) < $budget - 1": func(m *model, id string) bool {
		it, exists := m.items[id]
		return exists && len(it.tags) < 3
	},
}

func (m *model) passesWhere(id string) bool { return m.where == "" || dagWheres[m.where](m, id) }

// chooseOutputs puts the last node first, and leaves out some whose candidates can reach an output anyway.
func (m *model) chooseOutputs() {
	feeds := map[*step]bool{}
	for _, s := range slices.Backward(m.steps) {
		if !s.private && (!feeds[s] || m.r.IntN(3) == 0) {
			m.outputs = append(m.outputs, s.name())
		}
		for _, in := range s.inputs {
			feeds[in] = feeds[in] || !s.recalls()
		}
	}
}

var stepName = regexp.MustCompile(`["$](n\d+)\b`)

// needed returns the nodes that have to run.
func (m *model) needed() (steps []*step) {
	names := slices.Clone(m.outputs)
	for _, s := range slices.Backward(m.steps) {
		if !slices.Contains(names, s.name()) {
			continue
		}
		steps = append(steps, s)
		text, _ := json.Marshal(s.args)
		for _, match := range stepName.FindAllSubmatch(text, -1) {
			if s.chosen == nil || match[0][0] == '$' {
				names = append(names, string(match[1]))
			}
		}
		if s.chosen != nil {
			names = append(names, s.chosen.name())
		}
	}
	return steps
}

func (m *model) switchOp() []candidate {
	var cases []args
	for i := m.r.IntN(4); i >= 0; i-- {
		from, read := m.earlier(), pick(m.r, m.steps...)
		conditions := map[string]bool{
			"$budget > 9": false, "nil": false, "$budget == 4": true,
			fmt.Sprintf("len($%s) > 20", read.name()):              len(read.out) > 20,
			fmt.Sprintf("sum(values($%s.score)) < 3", from.name()): sumOfScores(from.out) < 3,
		}
		one, holds := args{"node": from.name()}, true
		if i > 0 {
			when := pick(m.r, slices.Sorted(maps.Keys(conditions))...)
			one["when"], holds = when, conditions[when]
		}
		if holds {
			m.now.chosen = cmp.Or(m.now.chosen, from)
		}
		cases = append(cases, one)
		m.now.inputs = append(m.now.inputs, from)
		for _, c := range from.out {
			m.now.reasons[c.id] = query.Cut
		}
	}
	m.now.args["cases"] = cases
	return slices.Clone(m.now.chosen.out)
}

func sumOfScores(list []candidate) (sum float64) {
	for _, c := range list {
		sum += c.score
	}
	return sum
}

// fillSlots draws some slots, and returns their candidates by position, from 0.
func (m *model) fillSlots() map[int]candidate {
	var slots []args
	page, free := map[int]candidate{}, []int{1, 2, 3, 4, 6, 7, 9, 12, 20, 29, 500}
	for range m.r.IntN(4) {
		from, positions := m.earlier(), some(m.r, free, 4)
		slices.Sort(positions)
		free = slices.DeleteFunc(free, func(p int) bool { return slices.Contains(positions, p) })
		slots = append(slots, args{"node": from.name(), "positions": positions})
		m.now.inputs = append(m.now.inputs, from)
		for _, c := range from.out {
			m.now.reasons[c.id] = query.Cut
			if len(positions) > 0 && !holds(slices.Collect(maps.Values(page)), c.id) {
				page[positions[0]-1] = c
				positions = positions[1:]
			}
		}
	}
	m.now.args["slots"] = slots
	return page
}

func (m *model) layoutOp() (out []candidate) {
	rest, page := m.input(), m.fillSlots()
	rest = slices.DeleteFunc(rest, func(c candidate) bool { return holds(slices.Collect(maps.Values(page)), c.id) })
	var rules []args
	var broken []func(c candidate, position int) bool
	for range m.r.IntN(3) {
		window, most := 1+m.r.IntN(6), 1+m.r.IntN(2)
		rule := args{"window": window, "max": most}
		shared := m.sharing(rule)
		rules = append(rules, rule)
		broken = append(broken, func(c candidate, position int) bool {
			for start := position - window + 1; start <= position; start++ {
				var others []candidate
				for p := start; p < start+window; p++ {
					if other, taken := page[p]; taken {
						others = append(others, other)
					}
				}
				if shared(c, others) >= most {
					return true
				}
			}
			return false
		})
	}
	m.now.args["rules"] = rules
	for position := 0; len(rest) > 0; position++ {
		if _, taken := page[position]; taken {
			continue
		}
		i := max(0, slices.IndexFunc(rest, func(c candidate) bool {
			return !slices.ContainsFunc(broken, func(breaks func(candidate, int) bool) bool { return breaks(c, position) })
		}))
		page[position] = rest[i]
		rest = slices.Delete(rest, i, i+1)
	}
	for _, position := range slices.Sorted(maps.Keys(page)) {
		out = append(out, page[position])
	}
	return out
}

func (m *model) capMax() func(candidate) int {
	const byKind, byPrice = `items.category == "bags" ? 1 : 5`, "items.price"
	given := maybe[any](m, "max", 1, 2, 5, "$budget", byKind, byKind, byPrice, byPrice)
	return func(c candidate) int {
		switch price := m.price(c.id); {
		case given == "$budget":
			return 4
		case given == byKind && m.items[c.id].category == "bags", given == byPrice && math.IsNaN(price):
			return 1
		case given == byKind:
			return 5
		case given == byPrice:
			return int(price)
		}
		return given.(int)
	}
}

// addFunctions adds scores that use the functions of lists, places and times.
func (m *model) addFunctions(to map[string]func(int, candidate) float64, other *step) {
	ofScores := func(f func([]float64) float64) func(int, candidate) float64 {
		return func(_ int, c candidate) float64 {
			var scores []float64
			for _, o := range other.out {
				scores = append(scores, o.score)
			}
			if scores == nil {
				return math.NaN()
			}
			return m.price(c.id) - f(scores)
		}
	}
	scores := fmt.Sprintf("(values($%s.score))", other.name())
	to["items.price - min"+scores] = ofScores(slices.Min)
	to["items.price - max"+scores] = ofScores(slices.Max)
	to["items.price - mean"+scores] = ofScores(func(all []float64) float64 {
		return sumOfScores(other.out) / float64(len(all))
	})
	to["sum([items.price, position])"] = func(position int, c candidate) float64 {
		if math.IsNaN(m.price(c.id)) {
			return float64(position)
		}
		return m.price(c.id) + float64(position)
	}
	to["distance(items.price, 30, -1, 30)"] = func(_ int, c candidate) float64 {
		return (m.price(c.id) + 1) * 111.19508 // along a meridian
	}
	to[`100 * weekday(position * 20000, "Etc/GMT-9") + hour(position * 20000)`] = func(position int, _ candidate) float64 {
		t := time.Unix(int64(position)*20000, 0).UTC()
		return float64(100*cmp.Or(int(t.Add(9*time.Hour).Weekday()), 7) + t.Hour())
	}
	for _, s := range m.steps {
		if s.args["op"] != "list" {
			continue
		}
		to[fmt.Sprintf(`lookup($%s, id, "times") ?? -1`, s.name())] = func(_ int, c candidate) float64 {
			if i := slices.IndexFunc(s.out, func(o candidate) bool { return o.id == c.id }); i >= 0 {
				return s.out[i].columns["times"].(float64)
			}
			return -1
		}
	}
}

// usingStored is a DAG that gives what a stored one does.
func usingStored(name string) args {
	return args{"params": args{"user": args{}, "at": args{"default": nil}}, "nodes": []args{
		{"id": "page", "op": "subgraph", "template": "dags/" + name, "params": args{"at": "$at"}},
	}}
}

// stored is the model's DAG with a parameter for the cluster of its nodes.
func (m *model) stored() string {
	for _, s := range m.steps {
		s.args["cluster"] = "$at"
	}
	dag := m.request()["dag"].(args)
	dag["params"].(args)["at"] = args{"default": nil}
	text, _ := json.Marshal(dag)
	return string(text)
}

// reaching returns the nodes whose candidates can reach a node's output.
func reaching(s *step) []*step {
	steps := []*step{s}
	for _, in := range s.inputs {
		if !s.recalls() {
			steps = append(steps, reaching(in)...)
		}
	}
	return steps
}

func TestAStoredDAGAsATemplateAgreesWithTheModel(t *testing.T) {
	s := newShop(rand.New(rand.NewPCG(6, 6)))
	served, withWhere := serve(t, s, 2, 2, false, false), 0
	served.view.Catalog().DAGs = map[string]string{}
	for seed := range 6 * len(All()) {
		m, name := randomDAG(s, uint64(seed), All()[seed%len(All())].Name), fmt.Sprint(seed)
		// A template has one output, so its where reaches fewer nodes than the model assumes.
		if m.where != "" && slices.ContainsFunc(m.steps, func(s *step) bool {
			return s.recalls() && !s.private && !slices.Contains(reaching(m.now), s)
		}) {
			continue
		}
		withWhere += min(1, len(m.where))
		served.view.Catalog().DAGs[name] = m.stored()
		got, err := served.ask(args{"dag": usingStored(name), "params": args{"user": 1}})
		if err != nil || len(got.Results["page"]) != len(m.now.out) {
			t.Fatalf("got %+v, %v\n%v", got, err, m)
		}
		for i, c := range got.Results["page"] {
			if want := m.now.out[i]; c.ID != want.id || !near(c.Score, want.score) {
				t.Fatalf("got %+v, want %+v\n%v", c, want, m)
			}
		}
	}
	if withWhere < 5 {
		t.Errorf("only %d of the DAGs had a where", withWhere)
	}
}

var trialVariants = []string{"search", "layout", "switch"}

// storeExperiment writes variants that use random DAGs as templates, and returns the line of a config for them.
func storeExperiment(p *testbin.Project, s *shop) string {
	var variants []args
	for i, name := range trialVariants {
		text, _ := json.Marshal(usingStored("random_" + name))
		p.Write("dags/random_"+name+".json", randomDAG(s, uint64(i), name).stored())
		p.Write("dags/"+name+".json", string(text))
		variants = append(variants, args{"dag": name, "share": 1})
	}
	text, _ := json.Marshal(variants)
	return fmt.Sprintf("experiments: {trial: {by: user, variants: %s}}\n", text)
}

// checkExperiment compares a server, whose nodes run in the given peer, with one that runs them itself.
func checkExperiment(t *testing.T, plain, other *testbin.Server, peer any) {
	t.Helper()
	served := map[string]bool{}
	for user := range 24 {
		params := args{"user": user}
		request := args{"dag": "trial", "params": params, "debug": true, "timeout_ms": 10_000}
		if user%2 == 0 {
			request["variant"] = trialVariants[user%len(trialVariants)]
		}
		want := askServer(t, plain, request)
		params["at"] = peer
		if got := askServer(t, other, request); !reflect.DeepEqual(got, want) {
			t.Fatalf("user %d:\ngot  %+v\nwant %+v", user, got, want)
		}
		served[want.Variant] = served[want.Variant] || user%2 == 1
	}
	if want := map[string]bool{"search": true, "layout": true, "switch": true}; !maps.Equal(served, want) {
		t.Errorf("the variants that were chosen are %v", served)
	}
}
