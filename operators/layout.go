package operators

import (
	"cmp"
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

var layoutOp = &op.Declaration{
	Name: "layout",
	Doc: "Fills fixed slots and spreads like candidates apart, so that neither undoes the other. The `slots` are " +
		"filled first, in the order given, and a position whose node has run out goes to the input. Every other " +
		"position takes the first remaining candidate of the input that breaks no rule with what stands before or " +
		"after it or, if all do, the first remaining. If the input runs out, the later slots move up. No id shows " +
		"twice: one in a slot has the score, columns and channels that it has in that slot's node.",
	Args: []op.Arg{
		{Name: "slots", Type: op.Objects, Doc: "The fixed positions. No two slots may share one.", Items: []op.Arg{
			{Name: "node", Type: op.NodeName, Input: true, Required: true,
				Doc: "The node whose first candidates stand there, less those in an earlier slot."},
			{Name: "positions", Type: op.Counts, Required: true, Doc: "The positions, from 1 and ascending."},
		}},
		{Name: "rules", Type: op.Objects, Doc: "The rules, as in `scatter`.", Items: ruleArgs},
	},
	Compile: func(c op.Compiler) op.Run {
		n := &layoutNode{rules: compileRules(c)}
		for _, slot := range c.Objects("slots") {
			n.positions = append(n.positions, slot.Operand("positions"))
		}
		c.Refuse(n.check(nil, func(o *op.Operand) value.Value { return o.Constant }))
		c.Explains(n.explain)
		return n.run
	},
}

type layoutNode struct {
	positions []*op.Operand // of each slot, whose node is the next input
	rules     scatterRules
}

// filledSlot is a candidate with a fixed position.
type filledSlot struct {
	position int64 // from 0
	row      int32
}

func (n *layoutNode) check(temp *arena.Arena, valueOf func(*op.Operand) value.Value) error {
	total := 0
	for _, positions := range n.positions {
		if err := checkPositions(valueOf(positions)); err != nil {
			return err
		}
		total += len(valueOf(positions).Ints())
	}
	all := arena.Dirty[int64](temp, total)[:0]
	for _, positions := range n.positions {
		all = append(all, valueOf(positions).Ints()...)
	}
	slices.Sort(all)
	for i := 1; i < len(all); i++ {
		if all[i] == all[i-1] {
			return fault.Bad("two slots have the position %d", all[i])
		}
	}
	return nil
}

func (n *layoutNode) run(x *op.Context) (*batch.Batch, error) {
	if err := n.check(x.Temp, x.Value); err != nil {
		return nil, err
	}
	if n.rules != nil {
		if _, err := reorderInput(x); err != nil {
			return nil, err
		}
	}
	all, slots, err := n.fillSlots(x)
	if err != nil {
		return nil, err
	}
	need := min(x.Need, all.Len())
	var p page
	err = widen(need, all.Len()-len(slots), func(first int) (bool, error) {
		known := all.Head(x.Arena, len(slots)+first)
		windows, err := n.rules.windows(x, known)
		if err != nil {
			return false, err
		}
		p = newPage(x.Temp, windows, slots, known.Len())
		return p.fill(x, need, known.Len() == all.Len())
	})
	if err != nil {
		return nil, err
	}
	return all.Pick(x.Arena, p.rows, all.Scores), nil
}

// fillSlots returns the candidates of the slots followed by the rest of the input, and the slots by position.
func (n *layoutNode) fillSlots(x *op.Context) (*batch.Batch, []filledSlot, error) {
	most := 0
	for i, positions := range n.positions {
		most += min(x.Value(positions).Len(), x.Outputs[x.Inputs[1+i].Node].Len())
	}
	placed := batch.NewIndex(x.Temp, most+1)
	number := arena.Dirty[int32](x.Temp, 1)
	slots := arena.Dirty[filledSlot](x.Temp, most)[:0]
	parts := batch.Batches.Make(x.Arena, len(x.Inputs))
	for i, operand := range n.positions {
		from, positions := x.Outputs[x.Inputs[1+i].Node], x.Value(operand).Ints()
		rows := arena.Dirty[int32](x.Temp, min(len(positions), from.Len()))[:0]
		for row := 0; row < from.Len() && len(rows) < len(positions); row++ {
			if placed.Find(from.IDs[row]) < 0 {
				placed.AddAll(from.IDs[row:row+1], number)
				slots = append(slots, filledSlot{positions[len(rows)] - 1, number[0]})
				rows = append(rows, int32(row))
			}
		}
		parts[i] = from.Pick(x.Arena, rows, from.Scores)
		if err := x.Work(1 + len(slots)); err != nil {
			return nil, nil, err
		}
	}
	slices.SortFunc(slots, func(a, b filledSlot) int { return cmp.Compare(a.position, b.position) })

	in := x.In()
	stays := arena.Dirty[bool](x.Temp, in.Len())
	for i, h := range in.IDs {
		stays[i] = placed.Find(h) < 0
	}
	parts[len(n.positions)] = in.Pick(x.Arena, batch.Where(x.Temp, stays, op.All), in.Scores)

	// The parts have no id in common, so their union is one after another.
	all, _ := batch.Unite(x.Arena, x.Temp, x.Node, parts)
	at := 0
	for _, part := range parts {
		at += copy(all.Scores[at:], part.Scores)
	}
	return all, slots, nil
}

// explain gives the verdict that stands if no limit cut the id, which then is not in the input.
func (n *layoutNode) explain(x *op.Context, id ids.Handle) (query.Verdict, error) {
	for i, positions := range n.positions {
		if node := x.Inputs[1+i].Node; slices.Contains(x.Outputs[node].IDs, id) {
			return op.Verdict(query.Cut, "comes too late in %s for any of its slot's %d positions",
				x.NodeNames[node], x.Value(positions).Len()), nil
		}
	}
	return query.Verdict{}, nil
}

// page is a layout while it is filled from the top.
type page struct {
	rows      []int32      // those placed
	slots     []filledSlot // those still to come
	remaining []int32      // of the input

	// For each rule: the counts in the window that ends at the next position, and for each
	// group, the last position, from 1, from which a slot further down barred it.
	windows []window
	barred  [][]int32
}

var barredKind = arena.NewKind[[]int32]()

func newPage(temp *arena.Arena, windows []window, slots []filledSlot, candidates int) page {
	p := page{
		rows: arena.Dirty[int32](temp, candidates)[:0], slots: slots,
		remaining: batch.Sequence(temp, candidates)[len(slots):],
		windows:   windows, barred: barredKind.Make(temp, len(windows)),
	}
	for i := range windows {
		p.barred[i] = arena.Make[int32](temp, len(windows[i].held))
	}
	return p
}

// fill places need candidates. Unless it has the whole input, it gives up when none
// fits a position, as a later one might.
func (p *page) fill(x *op.Context, need int, whole bool) (bool, error) {
	for len(p.rows) < need {
		if len(p.slots) > 0 && (p.slots[0].position == int64(len(p.rows)) || whole && len(p.remaining) == 0) {
			p.place(p.slots[0].row)
			p.slots = p.slots[1:]
			continue
		}
		steps := 1
		for i := range p.windows {
			steps += p.lookAhead(i)
		}
		chosen := 0
		for chosen < len(p.remaining) && !p.fits(p.remaining[chosen]) {
			chosen++
		}
		if err := x.Work(steps + chosen*len(p.windows)); err != nil {
			return false, err
		}
		if chosen == len(p.remaining) {
			if !whole {
				return false, nil
			}
			chosen = 0
		}
		p.place(p.remaining[chosen])
		copy(p.remaining[1:], p.remaining[:chosen])
		p.remaining = p.remaining[1:]
	}
	return true, nil
}

func (p *page) place(row int32) {
	p.rows = append(p.rows, row)
	for i := range p.windows {
		w := &p.windows[i]
		w.hold(row, 1)
		if leaving := len(p.rows) - w.length; leaving >= 0 {
			w.hold(p.rows[leaving], -1)
		}
	}
}

// lookAhead bars the groups that are full in a window which holds both the next position and a
// slot below it. Only a slot raises a count, so it tries the windows that end in one. It returns
// how many steps that took.
func (p *page) lookAhead(rule int) (steps int) {
	w, next := &p.windows[rule], len(p.rows)
	first := max(0, next+1-w.length)
	left, entered := first, 0
	for _, slot := range p.slots {
		if slot.position-int64(next) >= int64(w.length) {
			break
		}
		for ; int64(left) <= slot.position-int64(w.length); left++ {
			w.hold(p.rows[left], -1)
		}
		w.hold(slot.row, 1)
		entered++
		for _, group := range w.of(slot.row) {
			if int(w.held[group]) >= w.most {
				p.barred[rule][group] = int32(next + 1)
			}
		}
	}
	for _, row := range p.rows[first:left] {
		w.hold(row, 1)
	}
	for _, slot := range p.slots[:entered] {
		w.hold(slot.row, -1)
	}
	return left - first + entered
}

func (p *page) fits(row int32) bool {
	for i := range p.windows {
		for _, group := range p.windows[i].of(row) {
			if int(p.barred[i][group]) == len(p.rows)+1 {
				return false
			}
		}
	}
	return !breaksRule(p.windows, row)
}
