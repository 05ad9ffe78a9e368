package derive

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/source"
)

// event is one row of the log or, once folded, all the rows of a user and an item.
type event struct {
	user, item int32
	time       int64 // microseconds; in a log without times, the event's position in it
	weight     float64
}

// numbering gives ids the dense numbers that events and matrices use.
type numbering struct {
	ids      []string
	numbers  map[string]int32
	spelling spelling
}

func (n *numbering) number(id string) int32 {
	number, ok := n.numbers[id]
	if !ok {
		if n.numbers == nil {
			n.numbers = map[string]int32{}
		}
		id, number = strings.Clone(id), int32(len(n.ids))
		n.ids, n.numbers[id] = append(n.ids, id), number
	}
	return number
}

// eventLog is the usable events, in the order in which they were read.
type eventLog struct {
	users, items numbering
	events       []event
	columns      []source.Column // that were read: the user, the item, and those of the time and the expressions
	formula      bool            // the weight is an expression, and not a column
}

// holdOut removes the latest share of the events and returns them, oldest first.
// Of two events at one time, the one that was read later is the later.
func (l *eventLog) holdOut(share float64) []event {
	count := int(math.Round(share * float64(len(l.events))))
	if count == 0 {
		return nil
	}
	slices.SortStableFunc(l.events, func(a, b event) int { return cmp.Compare(a.time, b.time) })
	cut := len(l.events) - count
	held := l.events[cut:]
	l.events = l.events[:cut]
	return held
}

// likedEvents drops the events of a user and an item whose weights add up to 0 or less: to show that item is no hit.
func likedEvents(events []event) []event {
	sums := map[[2]int32]float64{}
	for _, e := range events {
		sums[[2]int32{e.user, e.item}] += e.weight
	}
	return slices.DeleteFunc(events, func(e event) bool { return sums[[2]int32{e.user, e.item}] <= 0 })
}

// interactions is a log with one event for each user and item that met. Numbers
// follow the order of the ids, so that ties break as they do in a table and
// nothing depends on the order of the log's rows.
type interactions struct {
	users, items []string
	byUser       matrix  // each row latest first
	events       []event // as they were before folding, until the settings are chosen
}

// fold sums the weights of each user and item, and keeps their latest time.
func (l *eventLog) fold() *interactions {
	users, userNumbers := renumber(l.users.ids, l.events, userOf)
	items, itemNumbers := renumber(l.items.ids, l.events, itemOf)
	for i := range l.events {
		e := &l.events[i]
		e.user, e.item = userNumbers[e.user], itemNumbers[e.item]
	}
	met := &interactions{users: users, items: items, byUser: foldByUser(l.events, len(users)), events: l.events}
	l.events = nil
	return met
}

func foldByUser(events []event, users int) matrix {
	byUser := group(matrix{events}, users, userOf)
	inParallel(len(byUser), func() func(int) {
		return func(user int) { byUser[user] = foldRow(byUser[user]) }
	})
	return byUser
}

// renumber sorts the ids that occur in events, and maps old numbers to new ones.
func renumber(all []string, events []event, side func(event) int32) (sorted []string, numbers []int32) {
	occurs := make([]bool, len(all))
	var order []int32
	for _, e := range events {
		if n := side(e); !occurs[n] {
			occurs[n], order = true, append(order, n)
		}
	}
	slices.SortFunc(order, func(a, b int32) int { return ids.Compare(all[a], all[b]) })
	sorted, numbers = make([]string, len(order)), make([]int32, len(all))
	for position, n := range order {
		sorted[position], numbers[n] = all[n], int32(position)
	}
	return sorted, numbers
}

func foldRow(row []event) []event {
	// Sorting by weight too fixes the order of each sum.
	slices.SortFunc(row, func(a, b event) int {
		return cmp.Or(cmp.Compare(a.item, b.item), cmp.Compare(a.weight, b.weight))
	})
	folded := row[:0]
	for _, e := range row {
		if last := len(folded) - 1; last >= 0 && folded[last].item == e.item {
			folded[last].weight += e.weight
			folded[last].time = max(folded[last].time, e.time)
		} else {
			folded = append(folded, e)
		}
	}
	slices.SortFunc(folded, func(a, b event) int {
		return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(a.item, b.item))
	})
	return folded
}
