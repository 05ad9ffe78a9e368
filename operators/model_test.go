package operators

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/trawl/trawl/internal/query"
)

// The model makes a random node and, in the plainest way, its output.

type candidate struct {
	id       string
	score    float64
	channels map[string]float64
	columns  map[string]any
}

func (c candidate) with(column string, v any) candidate {
	columns := map[string]any{}
	maps.Copy(columns, c.columns)
	if f, ok := v.(float64); ok && math.IsNaN(f) {
		v = nil
	}
	columns[column], c.columns = v, columns
	return c
}

type args = map[string]any

// step is a node and what the model says of it.
type step struct {
	args       args
	inputs     []*step
	uncut, out []candidate
	reasons    map[string]query.Outcome // for ids that uncut lacks
	dropped    int

	private bool  // it gives only triggers, exclusions and values, so the DAG's where passes it by
	chosen  *step // of a switch
}

func (s *step) name() string { return s.args["id"].(string) }

func (s *step) recalls() bool { return slices.Contains(recallOps, s.args["op"].(string)) }

type model struct {
	*shop
	r     *rand.Rand
	steps []*step
	now   *step

	where   string // the DAG's own
	outputs []string
}

var modelled = map[string]func(*model) []candidate{}

var recallOps = []string{"items", "get", "list", "count", "x2i", "search", "ann", "walk"}

func (m *model) add(operator string, private bool) {
	name := fmt.Sprint("n", len(m.steps))
	s := &step{args: args{"id": name, "op": operator}, reasons: map[string]query.Outcome{}}
	s.private = private
	m.now = s
	s.uncut = modelled[operator](m)
	if slices.Contains(recallOps, operator) {
		for i, c := range s.uncut {
			s.uncut[i].channels = map[string]float64{name: c.score}
		}
	}
	offset, limit := m.maybe("offset", 0, 1, 4), len(s.uncut)
	if slices.Contains(recallOps[4:], operator) {
		limit = 100
	}
	limit = m.maybe("limit", limit, 0, 1, 3, 10, 30, 30, 60, 60)
	s.out = s.uncut[min(offset, len(s.uncut)):min(offset+limit, len(s.uncut))]
	m.steps = append(m.steps, s)
}

// maybe gives an argument one of some values, or leaves it at its default.
func maybe[T any](m *model, name string, otherwise T, choices ...T) T {
	if m.r.IntN(2) == 0 {
		return otherwise
	}
	v := pick(m.r, choices...)
	m.now.args[name] = v
	return v
}

func (m *model) maybe(name string, otherwise int, choices ...int) int {
	return maybe(m, name, otherwise, choices...)
}

// earlier picks a node, by preference one with candidates.
func (m *model) earlier() *step {
	steps := m.steps
	if !m.now.recalls() {
		steps = slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.private })
	}
	a, b := pick(m.r, steps...), pick(m.r, steps...)
	if len(b.out) > len(a.out) {
		return b
	}
	return a
}

func (m *model) input() []candidate {
	in := m.earlier()
	m.now.args["in"], m.now.inputs = in.name(), []*step{in}
	return slices.Clone(in.out)
}

func holds(list []candidate, id string) bool {
	return slices.ContainsFunc(list, func(c candidate) bool { return c.id == id })
}

// filter adds a random where and exclude, and returns their test.
func (m *model) filter() func(id string) bool {
	conditions := map[string]func(id string, it item, exists bool) bool{
		"items.stock > 0":           func(_ string, it item, _ bool) bool { return it.stock > 0 },
		`items.category != "mugs"`:  func(_ string, it item, _ bool) bool { return it.category != "mugs" },
		"len(items.tags) < 2":       func(_ string, it item, _ bool) bool { return len(it.tags) < 2 },
		`!exists(dot) || id == "7"`: func(id string, _ item, _ bool) bool { return m.vectors[id] == nil || id == "7" },
		`exists(items) && "gift" in items.tags && items.price <= $budget`: func(_ string, it item, exists bool) bool {
			return exists && slices.Contains(it.tags, "gift") && it.price <= 4
		},
		"items.stock < 3 && items.price * 2 > items.stock": func(_ string, it item, exists bool) bool {
			return exists && it.stock < 3 && it.price*2 > float64(it.stock)
		},
	}
	where := maybe(m, "where", "", slices.Sorted(maps.Keys(conditions))...)
	var excluded []candidate
	var names []string
	for _, s := range some(m.r, m.steps, 2) {
		excluded, names = append(excluded, s.out...), append(names, s.name())
	}
	s := m.now
	s.args["exclude"] = names
	return func(id string) bool {
		it, exists := m.items[id]
		switch {
		case holds(excluded, id):
			s.reasons[id] = query.Excluded
		case where != "" && !conditions[where](id, it, exists), s.recalls() && !s.private && !m.passesWhere(id):
			s.reasons[id] = query.Filtered
		default:
			return true
		}
		return false
	}
}

func (m *model) passing(list []candidate) []candidate {
	passes := m.filter()
	return slices.DeleteFunc(list, func(c candidate) bool { return !passes(c.id) })
}

func sorted(list []candidate) []candidate {
	slices.SortFunc(list, func(a, b candidate) int { return inOrder(a.score, a.id, b.score, b.id) })
	return list
}

// rescored applies new scores, or with as puts them in a column.
func (m *model) rescored(list []candidate, score func(position int, c candidate) float64) []candidate {
	as := maybe(m, "as", "", "x", "x", "price")
	var out []candidate
	for i, c := range list {
		switch s := score(i+1, c); {
		case as != "":
			out = append(out, c.with(as, s))
		case math.IsNaN(s):
			m.now.reasons[c.id] = query.Filtered
			m.now.dropped++
		default:
			c.score = s
			out = append(out, c)
		}
	}
	if as != "" {
		return out
	}
	return sorted(out)
}

func (m *model) price(id string) float64 {
	if it, ok := m.items[id]; ok {
		return it.price
	}
	return math.NaN()
}

// totals combines contributions as x2i, walk and ann do.
type totals struct {
	sum, largest map[string]float64
	trigger      map[string]string
}

func newTotals() totals {
	return totals{map[string]float64{}, map[string]float64{}, map[string]string{}}
}

func (a totals) add(id string, worth float64, trigger string) {
	if largest, seen := a.largest[id]; !seen || worth > largest {
		a.largest[id], a.trigger[id] = worth, trigger
	}
	a.sum[id] += worth
}

func (a totals) list(scores map[string]float64) (out []candidate) {
	for id, score := range scores {
		c := candidate{id: id, score: score}
		if a.trigger[id] != "" {
			c = c.with("trigger", a.trigger[id])
		}
		out = append(out, c)
	}
	return sorted(out)
}
