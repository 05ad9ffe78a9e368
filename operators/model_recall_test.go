package operators

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

func init() {
	modelled["items"] = (*model).itemsOp
	modelled["get"] = (*model).getOp
	modelled["list"] = (*model).listOp
	modelled["x2i"] = (*model).x2iOp
	modelled["search"] = (*model).searchOp
	modelled["count"] = (*model).countOp
	modelled["ann"] = (*model).annOp
	modelled["walk"] = (*model).walkOp
}

func (m *model) someIDs() []string {
	return slices.Concat(some(m.r, m.ids, 60), some(m.r, m.ids, 20), []string{"nowhere"})
}

func (m *model) itemsOp() (out []candidate) {
	given, scores := m.someIDs(), []float64{}
	for _, id := range given {
		scores = append(scores, float64(m.r.IntN(9)-1)/2)
		if !holds(out, id) {
			out = append(out, candidate{id: id, score: scores[len(scores)-1]})
		}
	}
	m.now.args["ids"], m.now.args["scores"] = given, scores
	return m.passing(out)
}

func (m *model) getOp() (out []candidate) {
	keys, from := m.someIDs(), pick(m.r, "items", "dot")
	m.now.args["table"], m.now.args["keys"] = from, keys
	for _, id := range keys {
		_, hasRow := m.items[id]
		switch c := (candidate{id: id, score: 1}); {
		case holds(out, id):
		case from == "items" && hasRow:
			out = append(out, c.with("price", m.price(id)))
		case from == "dot" && m.vectors[id] != nil:
			out = append(out, c)
		}
	}
	return m.passing(out)
}

func (m *model) listOp() (out []candidate) {
	key := pick(m.r, m.ids...)
	m.now.args["table"], m.now.args["key"] = "lists", key
	for _, e := range m.lists[key] {
		out = append(out, candidate{id: e.id, score: e.score}.with("times", float64(e.times)))
	}
	return m.passing(out)
}

func (m *model) x2iOp() []candidate {
	m.now.args["table"] = "lists"
	triggers := m.input()
	passes := m.filter()
	a := newTotals()
	by, perTrigger := maybe(m, "by", "id", "items.tags"), m.maybe("per_trigger", math.MaxInt, 0, 1, 3, 20)
	byEntry := m.now.args["where"] == nil && maybe(m, "where", "", "entry.times > 1 && entry.score < 2") != ""
	for _, trigger := range triggers {
		keys := []string{trigger.id}
		if by != "id" {
			keys = m.items[trigger.id].tags
		}
		for _, key := range keys {
			taken := 0
			for _, e := range m.lists[key] {
				switch {
				case !passes(e.id):
				case byEntry && (e.times <= 1 || e.score >= 2):
					if m.now.reasons[e.id] == "" {
						m.now.reasons[e.id] = query.Filtered
					}
				case taken >= perTrigger:
					m.now.reasons[e.id] = query.Cut
				default:
					taken++
					a.add(e.id, trigger.score*e.score, trigger.id)
				}
			}
		}
	}
	if maybe(m, "combine", "sum", "sum", "max") == "max" {
		return a.list(a.largest)
	}
	return a.list(a.sum)
}

func (m *model) bm25(id string, words []string) (score float64) {
	rows, length := 0.0, 0.0
	for _, it := range m.items {
		if n := len(strings.Fields(it.title)); n > 0 {
			rows, length = rows+1, length+float64(n)
		}
	}
	own := strings.Fields(m.items[id].title)
	for _, word := range words {
		n := 0.0
		for _, it := range m.items {
			if slices.Contains(strings.Fields(it.title), word) {
				n++
			}
		}
		f := float64(len(own) - len(slices.DeleteFunc(slices.Clone(own), func(w string) bool { return w == word })))
		score += math.Log(1+(rows-n+0.5)/(n+0.5)) * f / (f + 1.2*(0.25+0.75*float64(len(own))/(length/rows)))
	}
	return score
}

func (m *model) searchOp() (out []candidate) {
	m.now.args["table"] = "items"
	passes := m.filter()
	text := maybe(m, "text", "", "Mug", "red lamp")
	by := maybe(m, "by", "", "score * items.price")
	var after []any
	if text != "" {
		m.now.args["field"] = "title"
	} else {
		after = maybe(m, "after", nil, []any{1.5, "70"}, []any{1.0, "350"})
	}
	for id, it := range m.items {
		score := 1.0
		if text != "" {
			score = m.bm25(id, strings.Fields(strings.ToLower(text)))
		}
		if score == 0 || !passes(id) {
			continue
		}
		if by != "" {
			score *= it.price
		}
		switch {
		case math.IsNaN(score):
			m.now.reasons[id] = query.Filtered
			m.now.dropped++
		case after != nil && inOrder(score, id, after[0].(float64), after[1].(string)) <= 0:
			m.now.reasons[id] = query.Cut
		default:
			out = append(out, candidate{id: id, score: score})
		}
	}
	return sorted(out)
}

func (m *model) countOp() (out []candidate) {
	m.now.args["table"] = "items"
	passes := m.filter()
	by := maybe(m, "by", "", "items.category", "items.tags", "items.stock", "id", "id")
	sum := maybe(m, "sum", "", "items.price")
	totals := map[string]float64{}
	if by == "" {
		totals["all"] = 0
	}
	for id, it := range m.items {
		if !passes(id) {
			continue
		}
		values := map[string][]string{
			"": {"all"}, "items.category": strings.Fields(it.category), "items.tags": it.tags,
			"items.stock": {fmt.Sprint(it.stock)}, "id": {id},
		}[by]
		if len(values) == 0 {
			m.now.reasons[id] = query.Filtered
		}
		amount := 1.0
		if sum != "" {
			amount = it.price
		}
		if math.IsNaN(amount) {
			amount = 0
		}
		for _, v := range values {
			totals[v] += amount
		}
	}
	for id, total := range totals {
		out = append(out, candidate{id: id, score: total})
	}
	return sorted(out)
}

func similarity(metric table.Metric, a, b []float32) float64 {
	var dot, aa, bb, distance float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		dot = dot + x*y
		aa = aa + x*x
		bb = bb + y*y
		distance = distance + (x-y)*(x-y)
	}
	switch metric {
	case table.Dot:
		return dot
	case table.L2:
		return -distance
	}
	return dot / math.Sqrt(aa*bb)
}

// usable returns the triggers that count, with their weights as scores.
func (m *model) usable(triggers []candidate) (out []candidate) {
	weighted := maybe(m, "weighted", false, true)
	for _, c := range triggers {
		if !weighted {
			c.score = 1
		}
		if m.vectors[c.id] != nil && c.score > 0 {
			out = append(out, c)
		}
	}
	return out
}

func (m *model) mean(metric table.Metric, triggers []candidate) []float32 {
	if len(triggers) == 0 {
		return nil
	}
	mean := make([]float32, dim)
	for d := range mean {
		var sum, total float64
		for _, c := range triggers {
			v, length := m.vectors[c.id], 1.0
			if metric == table.Cosine {
				length = math.Sqrt(similarity(table.Dot, v, v))
			}
			sum, total = sum+c.score*float64(v[d])/length, total+c.score
		}
		mean[d] = float32(sum / total)
	}
	return mean
}

func (m *model) annOp() []candidate {
	metric, passes := pick(m.r, metrics...), m.filter()
	m.now.args["table"] = metric
	nearest := func(to []float32) (out []candidate) {
		for id, v := range m.vectors {
			if to != nil && passes(id) {
				out = append(out, candidate{id: id, score: similarity(metric, to, v)})
			}
		}
		return sorted(out)
	}
	if m.r.IntN(4) == 0 {
		m.now.args["vector"] = randomVector(m.r)
		return nearest(m.now.args["vector"].([]float32))
	}
	triggers := m.usable(m.input())
	if maybe(m, "combine", "max", "mean") == "mean" {
		return nearest(m.mean(metric, triggers))
	}
	a, perTrigger := newTotals(), m.maybe("per_trigger", math.MaxInt, 1, 4)
	for _, trigger := range triggers {
		for i, c := range nearest(m.vectors[trigger.id]) {
			if metric != table.L2 {
				c.score *= trigger.score
			}
			m.now.reasons[c.id] = query.Cut
			if i < perTrigger {
				a.add(c.id, c.score, trigger.id)
			}
		}
	}
	return a.list(a.largest)
}

func (m *model) walkOp() []candidate {
	at, path := m.input(), slices.Repeat([]string{"lists"}, 1+m.r.IntN(3))
	m.now.args["path"] = path
	fanout := m.maybe("fanout", 100, 0, 2, 8)
	beam := m.maybe("beam", 1000, 1, 10)
	weighted := maybe(m, "weighted", false, true)
	for hop := range path {
		a := newTotals()
		if hop > 0 {
			at = at[:min(beam, len(at))]
		}
		for _, c := range at {
			entries, total := m.lists[c.id][:min(fanout, len(m.lists[c.id]))], 0.0
			for _, e := range entries {
				total += max(e.score, 0)
			}
			for _, e := range entries {
				if !weighted {
					a.add(e.id, c.score/float64(len(entries)), "")
				} else if e.score > 0 {
					a.add(e.id, c.score*e.score/total, "")
				}
			}
		}
		at = a.list(a.sum)
	}
	return m.passing(at)
}
