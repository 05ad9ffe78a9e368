package operators

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

func init() {
	maps.Copy(modelled, map[string]func(*model) []candidate{
		"filter": func(m *model) []candidate { return m.passing(m.input()) },
		"sort":   func(m *model) []candidate { return sorted(m.input()) },
		"gather": func(m *model) []candidate { return sorted(m.input()) },
		"join":   (*model).joinOp, "score": (*model).scoreOp, "similarity": (*model).similarityOp,
		"model":     (*model).modelOp,
		"normalize": (*model).normalizeOp, "merge": (*model).mergeOp, "cap": (*model).capOp,
		"scatter":   (*model).scatterOp,
		"diversify": (*model).diversifyOp, "pin": (*model).pinOp, "sample": (*model).sampleOp,
	})
}

func (m *model) joinOp() (out []candidate) {
	m.now.args["table"], m.now.args["fields"] = "items", []string{"price"}
	on, required := maybe(m, "on", "id", `concat(id, "0")`), maybe(m, "required", false, true)
	for _, c := range m.input() {
		key := c.id
		if on != "id" {
			key += "0"
		}
		if _, exists := m.items[key]; exists || !required {
			out = append(out, c.with("price", m.price(key)))
		} else {
			m.now.reasons[c.id] = query.Filtered
		}
	}
	return out
}

func (m *model) scoreOp() []candidate {
	other := m.earlier()
	expressions := map[string]func(int, candidate) float64{
		"score * items.price": func(_ int, c candidate) float64 { return c.score * m.price(c.id) },
		"position / 4":        func(position int, _ candidate) float64 { return float64(position) / 4 },
		fmt.Sprintf(`channel("%s") ?? -1.5`, other.name()): func(_ int, c candidate) float64 {
			if score, ok := c.channels[other.name()]; ok {
				return score
			}
			return -1.5
		},
		fmt.Sprintf("lookup($%s, id) + len($%[1]s)", other.name()): func(_ int, c candidate) float64 {
			if i := slices.IndexFunc(other.out, func(o candidate) bool { return o.id == c.id }); i >= 0 {
				return other.out[i].score + float64(len(other.out))
			}
			return math.NaN()
		},
	}
	m.addFunctions(expressions, other)
	source := pick(m.r, slices.Sorted(maps.Keys(expressions))...)
	m.now.args["expr"] = source
	return m.rescored(m.input(), expressions[source])
}

func (m *model) similarityOp() []candidate {
	metric := pick(m.r, metrics...)
	to := m.earlier()
	in := m.input()
	m.now.args["table"], m.now.args["to"] = metric, to.name()
	mean := m.mean(metric, m.usable(to.out))
	out := m.rescored(in, func(_ int, c candidate) float64 {
		if mean == nil || m.vectors[c.id] == nil {
			return math.NaN()
		}
		return similarity(metric, mean, m.vectors[c.id])
	})
	if mean == nil && m.now.args["as"] == nil {
		m.now.dropped = 0
		return in
	}
	return out
}

func (m *model) modelOp() []candidate {
	m.now.args["model"], m.now.args["features"] = "stump", args{"b": "items.price", "a": "items.stock > 1"}
	return m.rescored(m.input(), func(_ int, c candidate) float64 {
		score := m.price(c.id)
		if math.IsNaN(score) {
			score = 100
		}
		if m.items[c.id].stock > 1 {
			score += 2
		}
		return score
	})
}

func (m *model) normalizeOp() []candidate {
	in, method := m.input(), maybe(m, "method", "minmax", "zscore", "rank")
	low := math.Inf(1)
	high := math.Inf(-1)
	mean := 0.0
	squares := 0.0
	for _, c := range in {
		low = min(low, c.score)
		high = max(high, c.score)
		mean = mean + c.score
	}
	mean /= float64(len(in))
	for _, c := range in {
		squares += (c.score - mean) * (c.score - mean)
	}
	for i, c := range in {
		switch {
		case method == "rank":
			in[i].score = 1 / float64(i+1)
		case low == high:
			in[i].score = map[string]float64{"minmax": 1, "zscore": 0}[method]
		case method == "minmax":
			in[i].score = (c.score - low) / (high - low)
		default:
			in[i].score = (c.score - mean) / math.Sqrt(squares/float64(len(in)))
		}
	}
	return in
}

func (m *model) mergeOp() []candidate {
	method, k := maybe(m, "method", "rrf", "sum", "max", "snake", "priority"), m.maybe("k", 60, 0, 5)
	var lists [][]candidate
	var weights []int
	var in []args
	united, a := map[string]candidate{}, newTotals()
	for range 1 + m.r.IntN(4) {
		from := m.earlier()
		weight := pick(m.r, 1, 1, 2, 3)
		quota := pick(m.r, 0, 5, 1000, 1000)
		in = append(in, args{"node": from.name(), "weight": weight, "quota": quota})
		m.now.inputs = append(m.now.inputs, from)
		lists, weights = append(lists, from.out[:min(quota, len(from.out))]), append(weights, weight)
		for i, c := range from.out {
			m.now.reasons[c.id] = query.Cut
			if i >= quota {
				continue
			}
			if method == "rrf" {
				a.add(c.id, float64(weight)/float64(k+i+1), "")
			} else {
				a.add(c.id, float64(weight)*c.score, "")
			}
			united[c.id] = unite(united[c.id], c)
		}
	}
	m.now.args["in"] = in
	out := a.list(a.sum)
	switch method {
	case "max":
		out = a.list(a.largest)
	case "snake":
		out = inTurns(lists, weights)
	case "priority":
		out = inTurns(lists, slices.Repeat([]int{math.MaxInt}, len(lists)))
	}
	for i, c := range out {
		out[i].channels, out[i].columns = united[c.id].channels, united[c.id].columns
	}
	return out
}

func unite(earlier, later candidate) candidate {
	channels := maps.Clone(later.channels)
	maps.Copy(channels, earlier.channels)
	earlier.channels = channels
	for name, v := range later.columns {
		if earlier.columns[name] == nil {
			earlier = earlier.with(name, v)
		}
	}
	return earlier
}

func inTurns(lists [][]candidate, turns []int) (out []candidate) {
	for before := -1; before != len(out); {
		before = len(out)
		for i, list := range lists {
			given := 0
			for _, c := range list {
				if given < turns[i] && !holds(out, c.id) {
					out, given = append(out, c), given+1
				}
			}
		}
	}
	return out
}

// sharing picks an expression, and returns the most times that one of a
// candidate's values is held by some others.
func (m *model) sharing(to args) func(c candidate, others []candidate) int {
	to["by"] = pick(m.r, "items.category", "items.tags", "items.stock")
	values := func(id string) []string {
		switch it, exists := m.items[id]; {
		case to["by"] == "items.tags":
			return it.tags
		case to["by"] == "items.stock" && exists:
			return []string{fmt.Sprint(it.stock)}
		case to["by"] == "items.category" && it.category != "":
			return []string{it.category}
		}
		return nil
	}
	return func(c candidate, others []candidate) (most int) {
		for _, v := range values(c.id) {
			n := 0
			for _, other := range others {
				if slices.Contains(values(other.id), v) {
					n++
				}
			}
			most = max(most, n)
		}
		return most
	}
}

func (m *model) capOp() (out []candidate) {
	shared, most := m.sharing(m.now.args), m.capMax()
	for _, c := range m.input() {
		if hasValue := shared(c, []candidate{c}) > 0; !hasValue || shared(c, out) < most(c) {
			out = append(out, c)
		} else {
			m.now.reasons[c.id] = query.Capped
		}
	}
	return out
}

func (m *model) scatterOp() (out []candidate) {
	var rules []args
	var broken []func(candidate) bool
	for range 1 + m.r.IntN(2) {
		window, most := 1+m.r.IntN(5), 1+m.r.IntN(2)
		rule := args{"window": window, "max": most}
		shared := m.sharing(rule)
		rules = append(rules, rule)
		broken = append(broken, func(c candidate) bool { return shared(c, out[max(0, len(out)-window+1):]) >= most })
	}
	m.now.args["rules"] = rules
	for rest := m.input(); len(rest) > 0; {
		i := max(0, slices.IndexFunc(rest, func(c candidate) bool {
			return !slices.ContainsFunc(broken, func(breaks func(candidate) bool) bool { return breaks(c) })
		}))
		out, rest = append(out, rest[i]), slices.Delete(rest, i, i+1)
	}
	return out
}

func (m *model) cosine(a, b string) float64 {
	switch {
	case a == b:
		return 1
	case m.vectors[a] == nil || m.vectors[b] == nil:
		return 0
	}
	return similarity(table.Cosine, m.vectors[a], m.vectors[b])
}

// determinant is that of the cosines among some ids, by Gaussian elimination.
func (m *model) determinant(set []string) float64 {
	rows, determinant := make([][]float64, len(set)), 1.0
	for i, a := range set {
		for _, b := range set {
			rows[i] = append(rows[i], m.cosine(a, b))
		}
	}
	for i, pivot := range rows {
		determinant *= pivot[i]
		for _, row := range rows[i+1:] {
			for j, factor := i, row[i]/pivot[i]; j < len(row); j++ {
				row[j] -= factor * pivot[j]
			}
		}
	}
	return determinant
}

func (m *model) diversifyOp() (out []candidate) {
	m.now.args["table"] = "l2"
	method, lambda := maybe(m, "method", "mmr", "dpp"), maybe(m, "lambda", 0.5, 0.25, 0.75, 1)
	var spanning []string // those taken that have a vector outside the span of the earlier
	residual := func(c candidate) float64 {
		if m.vectors[c.id] == nil {
			return 1
		}
		return m.determinant(append(slices.Clone(spanning), c.id)) / m.determinant(spanning)
	}
	for rest := m.input(); len(rest) > 0; {
		chosen, best := 0, math.Inf(-1)
		for i, c := range rest {
			novelty := 0.0
			if method == "dpp" {
				novelty = math.Log(max(residual(c), 1e-5))
			} else if len(out) > 0 {
				nearest := slices.MaxFunc(out, func(a, b candidate) int {
					return inOrder(m.cosine(c.id, b.id), "", m.cosine(c.id, a.id), "")
				})
				novelty = -m.cosine(c.id, nearest.id)
			}
			if worth := lambda*c.score + (1-lambda)*novelty; worth > best {
				chosen, best = i, worth
			}
		}
		if c := rest[chosen]; m.vectors[c.id] != nil && residual(c) > 1e-5 {
			spanning = append(spanning, c.id)
		}
		out, rest = append(out, rest[chosen]), slices.Delete(rest, chosen, chosen+1)
	}
	return out
}

func (m *model) pinOp() []candidate {
	main := m.earlier()
	other := m.earlier()
	positions := slices.Sorted(slices.Values(some(m.r, []int{1, 2, 3, 7, 20, 500}, 4)))
	m.now.args["in"], m.now.args["positions"] = []string{main.name(), other.name()}, append([]int{}, positions...)
	m.now.inputs = []*step{main, other}
	for _, c := range other.out {
		m.now.reasons[c.id] = query.Cut
	}
	pinned := other.out[:min(len(positions), len(other.out))]
	out := slices.DeleteFunc(slices.Clone(main.out), func(c candidate) bool { return holds(pinned, c.id) })
	for i, c := range pinned {
		out = slices.Insert(out, min(positions[i]-1, len(out)), c)
	}
	return out
}

func (m *model) sampleOp() []candidate {
	in := m.input()
	seed := pick(m.r, "a", "b", "17")
	weighted := maybe(m, "weighted", false, true)
	m.now.args["seed"] = seed
	// Each candidate waits an exponential time at its own rate; the first to end wins.
	wait := func(c candidate) float64 {
		uniform := draw(xxhash.Sum64String(seed), c.id)
		switch {
		case !weighted:
			return -math.Log(uniform)
		case c.score <= 0:
			return 1e300 * (2 - uniform)
		}
		return -math.Log(uniform) / c.score
	}
	slices.SortFunc(in, func(a, b candidate) int { return inOrder(-wait(a), a.id, -wait(b), b.id) })
	return in
}
