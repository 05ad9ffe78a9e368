package index

import (
	"slices"
	"unsafe"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
)

// run is some entries of a part that a changed list still has, one after another.
type run struct {
	from, count uint32
	after       uint32 // so many of the list's own entries
}

// listHead is the word after a change's record. The arrays of a flatList follow it.
type listHead struct{ own, runs uint32 }

// flatList is the list of a change: the entries that updates have brought, best first, and the runs of its part's
// entries that lie among them. So an update of a list takes memory for what it changes.
type flatList struct {
	runs    []run
	values  []ids.Handle
	narrow  []float32 // the scores, unless they need wide
	wide    []float64
	starts  []uint32 // of each entry's record, in words before the end of all, or noRecord; nil if none has fields
	records []uint64
}

const noRecord = 0

// cutter cuts a block into arrays. With no block it only measures.
type cutter struct {
	block unsafe.Pointer
	bytes uintptr
}

func cut[T any](c *cutter, n uint32) (array []T) {
	var zero T
	if n == 0 {
		return nil
	}
	start := (c.bytes + unsafe.Alignof(zero) - 1) &^ (unsafe.Alignof(zero) - 1)
	c.bytes = start + uintptr(n)*unsafe.Sizeof(zero)
	if c.block != nil {
		array = unsafe.Slice((*T)(unsafe.Add(c.block, start)), n)
	}
	return array
}

func (c *cutter) words() int { return int(c.bytes+7) / 8 }

// cutArrays sets all but the records.
func (l *flatList) cutArrays(c *cutter, head listHead, flags uint8) {
	l.runs, l.values = cut[run](c, head.runs), cut[ids.Handle](c, head.own)
	if flags&hasWideScores == 0 {
		l.narrow = cut[float32](c, head.own)
	}
	if flags&hasRecords != 0 {
		l.starts = cut[uint32](c, head.own)
	}
	if flags&hasWideScores != 0 { // last, so that a list of one needs no padding
		l.wide = cut[float64](c, head.own)
	}
}

// readList sets l, which is empty, to the change's flat list, and returns the size of its block.
func (c *change) readList(l *flatList) (words int) {
	r := c.record()
	at := cutter{unsafe.Pointer(r), 8 * uintptr(len(r.Words()))}
	if c.is(hasList) {
		l.cutArrays(&at, cut[listHead](&at, 1)[0], c.Flags())
	}
	for _, start := range l.starts {
		if start != noRecord {
			l.records = cut[uint64](&at, start)
			break
		}
	}
	return at.words()
}

// words returns the whole block of a change.
func (c *change) words() []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(c.record())), c.readList(new(flatList)))
}

func (l *flatList) len() int {
	n := len(l.values)
	for _, r := range l.runs {
		n += int(r.count)
	}
	return n
}

func (l *flatList) score(i int) float64 {
	if l.narrow != nil {
		return float64(l.narrow[i])
	}
	return l.wide[i]
}

func (l *flatList) record(i int) *value.Record {
	if l.starts == nil || l.starts[i] == noRecord {
		return nil
	}
	return value.RecordAt(l.records[len(l.records)-int(l.starts[i]):])
}

// rewarmed returns a change whose list has other handles.
func (c *change) rewarmed(b *base, translate func([]ids.Handle) []ids.Handle) *change {
	next := *c.box()
	next.flat = changeOf(value.RecordAt(slices.Clone(c.words())))
	var l flatList
	next.flat.readList(&l)
	copy(l.values, translate(l.values))
	if !c.is(isBoxed) {
		return next.flat
	}
	if next.long != nil {
		next.long = next.long.rewarmed(b, translate)
	}
	return &next.change
}

// sealFlat completes the drafter's record, and puts the arrays after it.
func (e *entries) sealFlat(flags uint8) *change {
	if e.updates > 0 {
		e.records.Add(listUpdatesNumber, value.OfInt(int64(e.updates)))
	}
	head, more, recordWords := e.measure()
	if e.isWorthCopying(head) {
		for i := range e.sources {
			e.sources[i] = ownEntry
		}
		head, more, recordWords = e.measure()
	}
	flags |= more

	var l flatList
	at := cutter{bytes: unsafe.Sizeof(head)}
	l.cutArrays(&at, head, flags)
	block := e.records.BuildWithRoom(flags, at.words()+int(recordWords))
	c := changeOf(value.RecordAt(block))
	at = cutter{unsafe.Pointer(c), 8 * uintptr(len(c.Words()))}
	cut[listHead](&at, 1)[0] = head
	l.cutArrays(&at, head, flags)
	l.records = cut[uint64](&at, recordWords)
	e.fill(&l)
	return c
}

// isWorthCopying reports whether a list has so many runs that a whole copy, which is read where it lies, takes little
// more memory than they do.
func (e *entries) isWorthCopying(head listHead) bool {
	return e.width == 0 && !e.disk && head.runs > 0 && len(e.values) <= int(2*head.own+3*head.runs)
}

// startsRun takes an entry of the part.
func (l *list) startsRun(i int) bool { return i == 0 || l.sources[i-1]+1 != l.sources[i] }

// measure returns the head, flags and words of records that a list has when it is flat.
func (l *list) measure() (head listHead, flags uint8, recordWords uint32) {
	flags = hasList
	var last []uint64
	for i, source := range l.sources {
		if source < ownEntry {
			if l.startsRun(i) {
				head.runs++
				flags |= isPatch
			}
			continue
		}
		head.own++
		if float64(float32(l.scores[i])) != l.scores[i] {
			flags |= hasWideScores
		}
		if words := l.record(i).Words(); words != nil && !slices.Equal(words, last) {
			recordWords, last = recordWords+uint32(len(words)), words
			flags |= hasRecords
		}
	}
	return head, flags, recordWords
}

// fill writes zeroed arrays that were cut to measure. Neighbours that have equal fields share a record.
func (l *list) fill(out *flatList) {
	var own, runs, words int
	var last []uint64
	for i, source := range l.sources {
		if source < ownEntry {
			if l.startsRun(i) {
				out.runs[runs] = run{from: source, after: uint32(own)}
				runs++
			}
			out.runs[runs-1].count++
			continue
		}
		out.values[own] = l.values[i]
		if out.wide != nil {
			out.wide[own] = l.scores[i]
		} else {
			out.narrow[own] = float32(l.scores[i])
		}
		if record := l.record(i).Words(); record != nil {
			if !slices.Equal(record, last) {
				words, last = words+copy(out.records[words:], record), record
			}
			out.starts[own] = uint32(len(out.records) - words + len(last))
		}
		own++
	}
}
