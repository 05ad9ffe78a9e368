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
	"github.com/trawl/trawl/internal/base/simd"
)

// batchRows is how many rows of the rarest clause are taken through the others at a time.
const batchRows = 1024

// Search passes to visit, in row order, the rows of one part that meet the clauses and are allowed.
// It takes the part's index of each field. It may leave out rows that score below the threshold.
// Between batches visit is called even if no row is left, so that it can stop the search.
func (q *Query) Search(a *arena.Arena, indexes []*Index, allowed *Allowed, threshold float64, visit Visit) error {
	if len(q.clauses) == 0 {
		return nil
	}
	allow := allowed.bits()
	if f := q.fields[0]; len(q.fields) == 1 && f.Weight == 1 && f.Scorer != nil && q.isAnyOf(f.Scorer.words) {
		return indexes[0].Search(f.Scorer, allow, threshold, visit)
	}
	x := intersection{Query: q, arena: a, indexes: indexes, words: (indexes[0].Rows() + 63) / 64}
	if allow != nil && len(allow) < x.words {
		return fmt.Errorf("a bitset of %d words cannot hold the %d rows of a text index", len(allow), indexes[0].Rows())
	}
	if x.open() {
		x.run(allowed, visit)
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

// keep returns the rows that meet the clause, in the array of spare.
func (c *openClause) keep(rows, spare []uint32, room []holder) []uint32 {
	if o := &c.options[0]; len(c.options) == 1 && len(o.words) == 1 && o.prefixed == nil {
		return o.words[0].keep(rows, spare, room)
	}
	kept := spare[:0]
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
	scored   [][]postings // by field, for each word of its scorer

	// Of the rows being scored.
	lengths     []uint32
	holders     []holder
	frequencies []byte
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

// lead yields, a batch at a time, the rows that may meet the rarest clause: for each option, those of its rarest word.
// It leaves out those before the first row that is allowed, and after the last.
func (x *intersection) lead(allowed *Allowed, yield func(rows []uint32) bool) {
	options, batch := x.byRarity[0].options, arena.Dirty[uint32](x.arena, batchRows)
	if len(options) == 1 && len(options[0].words) > 0 {
		x.leadBy(allowed.clip(options[0].words[0].rows), batch, yield)
		return
	}
	allow := allowed.bits()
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
func (x *intersection) leadBy(rows, batch []uint32, yield func(rows []uint32) bool) {
	limit := uint32(x.indexes[0].Rows())
	for len(rows) > 0 {
		batch = batch[:copy(batch[:batchRows], rows)]
		if rows = rows[len(batch):]; len(rows) > 0 {
			simd.Prefetch(rows[:min(len(rows), batchRows)])
		}
		if x.damaged = slices.ContainsFunc(batch, func(row uint32) bool { return row >= limit }); x.damaged || !yield(batch) {
			return
		}
	}
}

func (x *intersection) run(allowed *Allowed, visit Visit) {
	probed := x.byRarity[1:]
	if slices.ContainsFunc(x.byRarity[0].options, func(o openOption) bool {
		return len(o.words) > 1 || len(o.words) == 1 && o.prefixed != nil
	}) {
		probed = x.byRarity
	}
	scores, sums := arena.Dirty[float64](x.arena, batchRows), arena.Dirty[float64](x.arena, batchRows)
	x.lengths, x.holders = arena.Dirty[uint32](x.arena, batchRows), arena.Dirty[holder](x.arena, batchRows)
	x.frequencies = arena.Dirty[byte](x.arena, batchRows)
	spare := arena.Dirty[uint32](x.arena, 2*batchRows)
	x.lead(allowed, func(rows []uint32) bool {
		// A test of a bit may miss the cache, so it comes last unless it leaves few rows to probe.
		if allowed.isSparse() {
			rows = allowed.keep(rows)
		}
		for i := range probed {
			rows = probed[i].keep(rows, spare[i%2*batchRows:][:batchRows], x.holders)
		}
		if allowed.hasGaps() && !allowed.isSparse() {
			rows = allowed.keep(rows)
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
			x.addWeights(ix, f.Scorer, w, x.scored[field][w].holders(rows, x.holders), sums)
		}
		for i, row := range rows {
			scores[i] += f.weigh(sums[i], x.prefixed[field] != nil && isSet(x.prefixed[field], row))
		}
	}
}

// addWeights adds a word of a scorer to the sums of the rows that hold it.
func (x *intersection) addWeights(ix *Index, scorer *Scorer, word int, holders []holder, sums []float64) {
	for i, h := range holders { // apart too
		x.frequencies[i] = ix.frequencies[h.posting]
	}
	for i, h := range holders {
		frequency := uint32(x.frequencies[i])
		if frequency == largeFrequency {
			frequency = ix.listedFrequency(int(h.posting))
		}
		sums[h.index] += scorer.weight(scorer.idfs[word], frequency, x.lengths[h.index])
	}
}
