package words

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/trawl/trawl/index/internal/blob"
	"github.com/trawl/trawl/internal/base/arena"
)

// batchRows is how many rows of the rarest clause are taken through the others at a time.
const batchRows = 1024

// Search passes to visit, in row order, the rows of one part that meet the clauses and are set in allow (nil
// allows all). It takes the part's index of each field. It may leave out rows that score below the threshold.
// Between batches visit is called even if no row is left, so that it can stop the search.
func (q *Query) Search(a *arena.Arena, indexes []*Index, allow []uint64, threshold float64, visit Visit) error {
	if len(q.clauses) == 0 {
		return nil
	}
	if f := q.fields[0]; len(q.fields) == 1 && f.Weight == 1 && f.Scorer != nil && q.isAnyOf(f.Scorer.words) {
		return indexes[0].Search(f.Scorer, allow, threshold, visit)
	}
	x := intersection{Query: q, arena: a, indexes: indexes, words: (indexes[0].Rows() + 63) / 64}
	if allow != nil && len(allow) < x.words {
		return fmt.Errorf("a bitset of %d words cannot hold the %d rows of a text index", len(allow), indexes[0].Rows())
	}
	if x.open() {
		x.run(allow, visit)
	}
	if x.damaged {
		return errPostings
	}
	return nil
}

// LeadRows estimates how many rows of a part a search has to look at: those of its rarest clause.
func (q *Query) LeadRows(indexes []*Index) (least int) {
	x := intersection{indexes: indexes}
	for i, c := range q.clauses {
		rows := 0
		for _, o := range c {
			for _, list := range x.postingsOf(o.field, o.words[:min(1, len(o.words))]) {
				rows += len(list.rows)
			}
		}
		if i == 0 || rows < least {
			least = rows
		}
	}
	return least
}

// isAnyOf reports whether the query is a plain disjunction of so many words, which MaxScore can prune.
func (q *Query) isAnyOf(words []string) bool {
	return len(q.clauses) == 1 && len(q.clauses[0]) == len(words) &&
		!slices.ContainsFunc(q.clauses[0], func(o option) bool { return o.prefix || len(o.words) != 1 })
}

// postings is a cursor over the rows that hold a word. It only moves forward.
type postings struct {
	rows  []uint32
	first int // the number of its first posting in the index
	at    int
}

func (p *postings) has(row uint32) bool {
	p.at = seek(p.rows, p.at, row)
	return p.at < len(p.rows) && p.rows[p.at] == row
}

type openOption struct {
	words    []postings // rarest first
	prefixed []uint64   // nil if it has no prefix
}

func (o *openOption) has(row uint32) bool {
	if o.prefixed != nil && !isSet(o.prefixed, row) {
		return false
	}
	for i := range o.words {
		if !o.words[i].has(row) {
			return false
		}
	}
	return true
}

type openClause struct {
	options []openOption
	most    int // rows that can meet it
}

// keep returns the rows that meet the clause.
func (c *openClause) keep(rows []uint32) []uint32 {
	kept := rows[:0]
	for _, row := range rows {
		for i := range c.options {
			if c.options[i].has(row) {
				kept = append(kept, row)
				break
			}
		}
	}
	return kept
}

// intersection is one Search: the rarest clause brings rows, and the others are probed for them, rarest first.
type intersection struct {
	*Query
	arena   *arena.Arena
	indexes []*Index
	words   int // of a bitset of rows
	damaged bool

	byRarity []openClause
	prefixed [][]uint64   // by field
	lengths  []uint32     // of the rows being scored
	scored   [][]postings // by field, for each word of its scorer
}

func isSet(set []uint64, row uint32) bool { return set[row/64]>>(row%64)&1 == 1 }

func (x *intersection) postingsAt(ix *Index, w int) postings {
	rows, fit := blob.Slice(ix.postingRows, ix.postingStarts[w], ix.postingStarts[w+1])
	x.damaged = x.damaged || !fit
	return postings{rows: rows, first: int(ix.postingStarts[w])}
}

func (x *intersection) postingsOf(field int, words []string) []postings {
	ix, lists := x.indexes[field], make([]postings, len(words))
	for i, word := range words {
		if w, ok := ix.words.Find(word); ok {
			lists[i] = x.postingsAt(ix, w)
		}
	}
	return lists
}

func (x *intersection) addRows(set []uint64, rows []uint32) {
	for _, row := range rows {
		if int(row) >= x.indexes[0].Rows() {
			x.damaged = true
			return
		}
		set[row/64] |= 1 << (row % 64)
	}
}

// expand returns the rows in which any term of a field starts with its prefix, and a bound on their number.
func (x *intersection) expand(field int) (set []uint64, most int) {
	ix, set := x.indexes[field], arena.Make[uint64](x.arena, x.words)
	for _, prefix := range []string{x.prefixes[field], writtenMark + x.prefixes[field]} {
		w, _ := ix.words.Find(prefix)
		for ; w < len(ix.words.Ends) && bytes.HasPrefix(ix.words.At(w), []byte(prefix)); w++ {
			rows := x.postingsAt(ix, w).rows
			x.addRows(set, rows)
			most += len(rows)
		}
	}
	return set, most
}

// open finds the postings, and reports whether any row can match.
func (x *intersection) open() bool {
	x.prefixed = make([][]uint64, len(x.fields))
	for _, c := range x.clauses {
		var open openClause
		for _, o := range c {
			opened, most := openOption{words: x.postingsOf(o.field, o.words)}, math.MaxInt
			slices.SortFunc(opened.words, func(a, b postings) int { return cmp.Compare(len(a.rows), len(b.rows)) })
			if o.prefix {
				x.prefixed[o.field], most = x.expand(o.field)
				opened.prefixed = x.prefixed[o.field]
			}
			if len(opened.words) > 0 {
				most = min(most, len(opened.words[0].rows))
			}
			if most > 0 {
				open.options = append(open.options, opened)
				open.most += most
			}
		}
		if open.most == 0 {
			return false
		}
		x.byRarity = append(x.byRarity, open)
	}
	slices.SortFunc(x.byRarity, func(a, b openClause) int { return cmp.Compare(a.most, b.most) })
	x.scored = make([][]postings, len(x.fields))
	for i, f := range x.fields {
		if f.Scorer != nil {
			x.scored[i] = x.postingsOf(i, f.Scorer.words)
		}
	}
	return !x.damaged
}

// lead yields, a batch at a time, the allowed rows that may meet the rarest clause: for each option, those of its rarest word.
func (x *intersection) lead(allow []uint64, yield func(rows []uint32) bool) {
	options, batch := x.byRarity[0].options, arena.Dirty[uint32](x.arena, batchRows)
	if len(options) == 1 && len(options[0].words) > 0 {
		x.leadBy(options[0].words[0].rows, allow, batch, yield)
		return
	}
	union := arena.Make[uint64](x.arena, x.words)
	for _, o := range options {
		if len(o.words) > 0 {
			x.addRows(union, o.words[0].rows)
			continue
		}
		for i, word := range o.prefixed {
			union[i] |= word
		}
	}
	batch = batch[:0]
	for i, word := range union {
		if allow != nil {
			word &= allow[i]
		}
		for ; word != 0; word &= word - 1 {
			batch = append(batch, uint32(i*64+bits.TrailingZeros64(word)))
		}
		if len(batch) > batchRows-64 {
			if !yield(batch) {
				return
			}
			batch = batch[:0]
		}
	}
	if !x.damaged {
		yield(batch)
	}
}

// leadBy is lead for the postings of one word.
func (x *intersection) leadBy(rows []uint32, allow []uint64, batch []uint32, yield func(rows []uint32) bool) {
	limit := uint32(x.indexes[0].Rows())
	for len(rows) > 0 {
		// A filter on a date often refuses a long run of rows, which is worth finding if it has many postings.
		if allow != nil && rows[0] < limit && len(rows) > x.words/4 {
			empty := slices.IndexFunc(allow[rows[0]/64:x.words], func(word uint64) bool { return word != 0 })
			if empty < 0 {
				return
			}
			if rows = rows[seek(rows, 0, (rows[0]/64+uint32(empty))*64):]; len(rows) == 0 {
				return
			}
		}
		next := rows[:min(len(rows), batchRows)]
		rows = rows[len(next):]
		if slices.Max(next) >= limit {
			x.damaged = true
			return
		}
		n := copy(batch, next)
		if allow != nil {
			n = keepAllowed(batch[:n], allow)
		}
		if !yield(batch[:n]) {
			return
		}
	}
}

// keepAllowed moves the allowed rows to the front, and counts them. It tests them all first, so that
// no store's address waits for a cache miss, and there is nothing to move if all pass.
func keepAllowed(rows []uint32, allow []uint64) (n int) {
	var passes [batchRows]uint8
	all := uint64(1)
	for i, row := range rows {
		passed := allow[row/64] >> (row % 64) & 1
		passes[i%batchRows], all = uint8(passed), all&passed
	}
	if all == 1 {
		return len(rows)
	}
	for i, row := range rows {
		rows[n] = row
		n += int(passes[i%batchRows])
	}
	return n
}

func (x *intersection) run(allow []uint64, visit Visit) {
	probed := x.byRarity[1:]
	if slices.ContainsFunc(x.byRarity[0].options, func(o openOption) bool {
		return len(o.words) > 1 || len(o.words) == 1 && o.prefixed != nil
	}) {
		probed = x.byRarity
	}
	scores, sums := arena.Dirty[float64](x.arena, batchRows), arena.Dirty[float64](x.arena, batchRows)
	x.lengths = arena.Dirty[uint32](x.arena, batchRows)
	x.lead(allow, func(rows []uint32) bool {
		for i := range probed {
			rows = probed[i].keep(rows)
		}
		x.score(rows, scores[:len(rows)], sums[:len(rows)])
		_, more := visit(rows, scores[:len(rows)])
		return more
	})
}

func (x *intersection) score(rows []uint32, scores, sums []float64) {
	clear(scores)
	for field, f := range x.fields {
		if f.Scorer == nil {
			continue
		}
		clear(sums)
		ix := x.indexes[field]
		for i, row := range rows { // apart from the seeks, so that these cache misses overlap
			x.lengths[i] = ix.lengths[row]
		}
		for w := range x.scored[field] {
			list := &x.scored[field][w]
			for i := 0; i < len(rows) && list.at < len(list.rows); i++ {
				if list.has(rows[i]) {
					sums[i] += f.Scorer.weight(f.Scorer.idfs[w], ix.frequency(list.first+list.at), x.lengths[i])
				}
			}
		}
		for i, row := range rows {
			scores[i] += f.weigh(sums[i], x.prefixed[field] != nil && isSet(x.prefixed[field], row))
		}
	}
}
