package operators

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// The model of matching, sorting and counting: plain loops over orders, each of which is its JSON.

// englishStems is the vocabulary, with the stems that the title is searched by. The brand has no language.
var englishStems = map[string]string{
	"red": "red", "mug": "mug", "mugs": "mug", "run": "run", "running": "run", "runner": "runner", "heart": "heart",
	"hearts": "heart", "glass": "glass", "rug": "rug",
}

var vocabulary = slices.Sorted(maps.Keys(englishStems))

type orders struct {
	r     *rand.Rand
	rows  map[string]args
	built map[string]args // which BM25's statistics come from
}

func (o *orders) words(most int) string {
	words := make([]string, o.r.IntN(most+1))
	for i := range words {
		words[i] = pick(o.r, vocabulary...)
	}
	return strings.Join(words, " ")
}

func (o *orders) randomRow(id string) args {
	r := o.r
	row := args{
		"title": o.words(5) + ".", "brand": o.words(2) + ".", "status": pick(r, "paid", "sent", "returned", "Lost"),
		"total": pick(r, 0.1, 0.7, 5, -2.25, 1e17, -1e17, 3e21), "post": 1790000000000000000 + r.Int64N(5),
		"gift": r.IntN(2) == 0, "at": time.UnixMicro(1.7e15 + r.Int64N(4)).UTC().Format("2006-01-02T15:04:05.000000Z"),
		"tags": []string{pick(r, tagNames...), pick(r, tagNames...)},
	}
	for _, field := range slices.Sorted(maps.Keys(row)) {
		if r.IntN(7) == 0 {
			row[field] = nil
		}
	}
	row["id"] = id
	return row
}

func wordsOf(row args, field string) []string {
	text, _ := row[field].(string)
	return strings.Fields(strings.TrimSuffix(text, "."))
}

func stemsOf(words []string, field string) []string {
	stems := slices.Clone(words)
	for i, word := range words {
		if field == "title" {
			stems[i] = cmp.Or(englishStems[word], word)
		}
	}
	return stems
}

func (o *orders) bm25(row args, field string, words []string) (score float64) {
	held := stemsOf(wordsOf(row, field), field)
	for _, word := range slices.Compact(slices.Sorted(slices.Values(stemsOf(words, field)))) {
		f := float64(len(slices.DeleteFunc(slices.Clone(held), func(w string) bool { return w != word })))
		if f == 0 {
			continue
		}
		var rows, length, holding float64
		for _, other := range o.built {
			theirs := stemsOf(wordsOf(other, field), field)
			rows += float64(min(len(theirs), 1))
			length += float64(len(theirs))
			if slices.Contains(theirs, word) {
				holding++
			}
		}
		score += math.Log(1+(rows-holding+0.5)/(holding+0.5)) * f / (f + 1.2*(0.25+0.75*float64(len(held))*rows/length))
	}
	return score
}

func (o *orders) match(row args, words []string, match string, fields map[string]float64) (score float64, ok bool) {
	found, phrase, last := make([]bool, len(words)), false, len(words)-1
	for field, weight := range fields {
		written := wordsOf(row, field)
		held, sought := stemsOf(written, field), stemsOf(words, field)
		for i, word := range sought {
			found[i] = found[i] || slices.Contains(held, word)
		}
		phrase = phrase || strings.Contains(" "+strings.Join(held, " ")+" ", " "+strings.Join(sought, " ")+" ")
		if match == "prefix" && slices.ContainsFunc(written, func(w string) bool { return strings.HasPrefix(w, words[last]) }) {
			found[last] = true
			score += weight
		}
		score += weight * o.bm25(row, field, words)
	}
	switch match {
	case "any":
		return score, slices.Contains(found, true)
	case "phrase":
		return score, phrase
	}
	return score, !slices.Contains(found, false)
}

// selected gives a node random words and conditions, and returns the rows that it then takes, in rank order.
func (o *orders) selected(node args) (out []candidate) {
	conditions := map[string]func(args) bool{
		"true":                           func(args) bool { return true },
		`o.status == "paid"`:             func(row args) bool { return row["status"] == "paid" },
		`o.total * 2 > 1 && o.gift`:      func(row args) bool { return compareAny(row["total"], 0.5) > 0 && row["gift"] == true },
		`o.status != "sent" && id < "5"`: func(row args) bool { return row["status"] != "sent" && row["id"].(string) < "5" },
	}
	where := pick(o.r, append(slices.Sorted(maps.Keys(conditions)), "true")...)
	if node["table"] = "o"; where != "true" {
		node["where"] = where
	}
	words, match := strings.Fields(o.words(3)), pick(o.r, "any", "all", "phrase", "prefix")
	fields := pick(o.r, map[string]float64{"title": 1}, map[string]float64{"brand": 3}, map[string]float64{"title": 2, "brand": 1})
	if len(words) > 0 {
		if last := &words[len(words)-1]; match == "prefix" {
			*last = (*last)[:1+o.r.IntN(len(*last))]
		}
		node["text"], node["match"], node["fields"] = strings.Join(words, " "), match, fields
	}
	for id, row := range o.rows {
		score, matches := 1.0, conditions[where](row)
		if matches && len(words) > 0 {
			score, matches = o.match(row, words, match, fields)
		}
		if matches {
			out = append(out, candidate{id: id, score: score})
		}
	}
	return sorted(out)
}

// compareAny puts nil first.
func compareAny(a, b any) int {
	switch a := a.(type) {
	case nil:
		return -1
	case float64:
		return cmp.Compare(a, b.(float64))
	case int64:
		return cmp.Compare(a, b.(int64))
	case []string:
		return slices.Compare(a, b.([]string))
	}
	return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

// paged gives a node random keys and a place to start, and returns its page of some rows with that place.
func (o *orders) paged(node args, rows []candidate) (page []candidate, after []any) {
	keys := append(some(o.r, []string{"status", "total", "post", "gift", "at", "tags"}, 2), pick(o.r, "total", "post", "at"))
	var sort []args
	for _, key := range keys {
		sort = append(sort, args{"by": "o." + key, "order": pick(o.r, "asc", "desc")})
	}
	slices.SortFunc(rows, func(a, b candidate) int {
		for i, key := range keys {
			x, y := o.rows[a.id][key], o.rows[b.id][key]
			switch {
			case x == nil && y == nil:
			case x == nil:
				return 1
			case y == nil:
				return -1
			case compareAny(x, y) != 0 && sort[i]["order"] == "desc":
				return compareAny(y, x)
			case compareAny(x, y) != 0:
				return compareAny(x, y)
			}
		}
		return inOrder(0, a.id, 0, b.id)
	})
	if skipped := o.r.IntN(len(rows) + 1); skipped > 0 && o.r.IntN(4) > 0 {
		last := rows[skipped-1].id
		for _, key := range keys {
			after = append(after, o.rows[last][key])
		}
		after, rows = append(after, last), rows[skipped:]
	}
	limit := pick(o.r, 1, 4, 30)
	node["sort"], node["limit"], node["after"] = sort, limit, pick[any](o.r, after, "$after")
	return rows[:min(limit, len(rows))], after
}

// counted gives a node a random by and sum, and returns its totals of some rows.
func (o *orders) counted(node args, rows []candidate) (out []candidate) {
	by, sums := pick(o.r, "", "status", "status", "tags", "post", "gift"), o.r.IntN(2) == 0
	totals := map[string]*big.Rat{}
	if by == "" {
		totals["all"] = new(big.Rat)
	} else {
		node["by"] = "o." + by
	}
	if sums {
		node["sum"] = "o.total"
	}
	for _, c := range rows {
		row, values, amount := o.rows[c.id], []string{"all"}, 1.0
		if sums {
			amount, _ = row["total"].(float64)
		}
		if by != "" && row[by] == nil {
			continue
		} else if tags, isList := row[by].([]string); isList {
			values = slices.Compact(slices.Clone(tags))
		} else if by != "" {
			values = []string{fmt.Sprint(row[by])}
		}
		for _, v := range values {
			totals[v] = new(big.Rat).Add(cmp.Or(totals[v], new(big.Rat)), new(big.Rat).SetFloat64(amount))
		}
	}
	for id, total := range totals {
		score, _ := total.Float64()
		out = append(out, candidate{id: id, score: score})
	}
	limit := pick(o.r, 1, 2, 100)
	node["limit"] = limit
	return sorted(out)[:min(limit, len(out))]
}
