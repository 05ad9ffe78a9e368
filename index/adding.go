package index

import (
	"math"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// addUp merges an event into its entry of a list that has no counts: see table.Adding.
func (e *listEditor) addUp(u *table.Update) {
	if !e.admit(u, u.EventID, &e.tombstones, &e.ownsTombstones) {
		return
	}
	e.dirty = true
	how, score, fields := u.Adding, u.Score, e.blankFields()
	old, exists := e.findLive(u.Value)
	late := exists && isLate(u, old)
	if exists {
		copy(fields, old.fields)
		e.remove(old)
		if how.SumsScore {
			score = finiteSum(old.score, score)
		} else if late {
			score = old.score
		}
	}
	for i, v := range u.Fields {
		if how.Sums[i] {
			fields[i] = addValues(fields[i], asStored(e.schema.Fields[i].Type, v))
		} else if u.Given[i] && !late {
			fields[i] = asStored(e.schema.Fields[i].Type, v)
		}
	}
	if e.passes(u, u.Value, score, fields) {
		e.insert(u.Value, score, fields, &e.expiry)
	}
}

// isRepeat reports whether a delete is the copy that a retried write has left, which would undo the events after it.
func (e *listEditor) isRepeat(u *table.Update) bool {
	e.dirty = e.dirty || u.MessageID != ""
	return !e.admit(u, "", &e.tombstones, &e.ownsTombstones)
}

// isLate reports whether an entry has had a newer event.
func isLate(u *table.Update, old entry) bool {
	if at := u.Adding.TimeField; at >= 0 && !old.fields[at].IsNull() {
		return u.Fields[at].Int() < old.fields[at].Int()
	}
	return u.Adding.ScoreIsTime && u.Score < old.score
}

func finiteSum(a, b float64) float64 { return max(-math.MaxFloat64, min(a+b, math.MaxFloat64)) }

// addValues adds two ints or two floats, and stops at the ends of their range. A null adds nothing.
func addValues(a, b value.Value) value.Value {
	switch {
	case a.IsNull():
		return b
	case b.IsNull():
		return a
	case a.Type() == value.Float:
		return value.OfFloat(finiteSum(a.Float(), b.Float()))
	case b.Int() > 0:
		return value.OfInt(min(a.Int(), math.MaxInt64-b.Int()) + b.Int())
	}
	return value.OfInt(max(a.Int(), math.MinInt64-b.Int()) + b.Int())
}
