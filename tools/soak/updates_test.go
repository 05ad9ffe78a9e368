package soak

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

const (
	items, similar, vectors = "items", "similar", "vectors"

	// Keys start with some that never change, then some that end each audit's updates, and
	// then a window that slides, so that old ids die and new ones come.
	fixedKeys, fenceKeys, movingKeys = 200, 48, 1200
	firstMoving                      = fixedKeys + fenceKeys

	changesPerBatch, slidePerBatch = 12, 2
	longestList                    = 8
)

var (
	tables = []string{items, similar, vectors}
	words  = strings.Fields("red blue green oak tin glass mug lamp bowl clock rug vase")
)

// update is a line of a batch.
type update struct {
	key  string
	line json.RawMessage
}

// author makes up one table's rows and updates, and keeps its history in step.
type author struct {
	*rand.Rand
	history
	table  string
	window int // the first of the moving keys
	batch  []update
}

func newAuthor(table string, random *rand.Rand) *author {
	a := &author{Rand: random, history: history{}, table: table, window: firstMoving}
	for key := range firstMoving + movingKeys {
		rows := a.newState(strconv.Itoa(key))
		for i := range rows {
			rows[i].sourced = true
		}
		a.history[strconv.Itoa(key)] = []state{rows}
	}
	return a
}

func (a *author) newRow(key string) row {
	switch a.table {
	case items:
		return row{ID: key, Rank: 1 + a.IntN(1e6), Title: words[a.IntN(6)] + " " + words[6+a.IntN(6)]}
	case similar:
		return row{ID: key, Rank: 1 + a.IntN(1e6), Other: strconv.Itoa(a.IntN(2 * longestList))}
	}
	return row{ID: key, Vector: randomVector(a.Rand)}
}

func randomVector(random *rand.Rand) (v [4]float64) {
	for i := range v {
		v[i] = float64(random.IntN(1000))
	}
	return v
}

func (a *author) newState(key string) state {
	s := state{a.newRow(key)}
	for i := a.IntN(longestList); a.table == similar && i > 0; i-- {
		s = s.with(a.newRow(key))
	}
	return s
}

func (s state) without(other string) state {
	return slices.DeleteFunc(slices.Clone(s), func(r row) bool { return r.Other == other })
}

func (s state) with(r row) state { return append(s.without(r.Other), r) }

func (a *author) write(key string, line any, next state) {
	a.batch = append(a.batch, update{key, must(json.Marshal(line))})
	a.set(key, next)
}

func (a *author) replace(key string) {
	if next := a.newState(key); a.table == similar {
		a.write(key, map[string]any{"_op": "replace", "id": key, "_entries": next}, next)
	} else {
		a.write(key, next[0], next)
	}
}

func (a *author) delete(key string) { a.write(key, map[string]any{"_op": "delete", "id": key}, nil) }

func (a *author) change(key string) {
	now, r := a.latest(key), a.newRow(key)
	switch choice := a.IntN(10); {
	case choice == 0:
		a.delete(key)
	case choice < 4 && a.table == items:
		if len(now) > 0 {
			now = state{now[0]}
			now[0].Title = r.Title
		}
		a.write(key, map[string]any{"_op": "patch", "id": key, "title": r.Title}, now)
	case choice < 4 && a.table == similar:
		a.write(key, map[string]any{"_op": "delete", "id": key, "other": r.Other}, now.without(r.Other))
	case choice < 8:
		a.write(key, r, now.with(r))
	default:
		a.replace(key)
	}
}

func (a *author) nextBatch() []update {
	a.batch = nil
	for range slidePerBatch {
		a.delete(strconv.Itoa(a.window))
		a.replace(strconv.Itoa(a.window + movingKeys))
		a.window++
	}
	for range changesPerBatch {
		a.change(strconv.Itoa(a.window + a.IntN(movingKeys)))
	}
	return a.batch
}

// fence returns updates for every partition and shard. A node that shows them has applied all before.
func (a *author) fence() []update {
	a.batch = nil
	for key := fixedKeys; key < firstMoving; key++ {
		a.replace(strconv.Itoa(key))
	}
	return a.batch
}

// anyKey picks among the keys that stay, move, have died or are yet to come.
func (a *author) anyKey(random *rand.Rand) string {
	if random.IntN(4) == 0 {
		return strconv.Itoa(random.IntN(firstMoving))
	}
	return strconv.Itoa(a.window - firstMoving + random.IntN(movingKeys+2*firstMoving))
}
