package words

import "github.com/trawl/trawl/internal/base/simd"

// The best way to look for some rows depends on how many postings lie between one and the next.
const (
	halvedApart  = 16  // from which a binary search beats stepping
	skippedApart = 128 // and from which it beats reading them all in SIMD
)

// postings is a cursor over the rows that hold a word. It only moves forward.
type postings struct {
	rows  []uint32
	first int // the number of its first posting in the index
	at    int
}

// holder is one of a batch's rows that holds a word.
type holder struct{ index, posting uint32 }

func (p *postings) has(row uint32) bool {
	p.at = seek(p.rows, p.at, row)
	return p.at < len(p.rows) && p.rows[p.at] == row
}

// areApart reports whether some rows have so many postings between them, on average.
func (p *postings) areApart(rows []uint32, gap int) bool {
	far := p.at + gap*len(rows)
	return len(rows) > 0 && far < len(p.rows) && p.rows[far] < rows[len(rows)-1]
}

// keep returns the rows that hold the word, in the array of spare.
func (p *postings) keep(rows, spare []uint32, room []holder) []uint32 {
	kept := spare[:0]
	if !p.areApart(rows, skippedApart) {
		count, done, passed := simd.Intersect(rows, p.rows[p.at:], spare)
		kept, rows, p.at = spare[:count], rows[done:], p.at+passed
	}
	for _, h := range p.holders(rows, room) {
		if len(kept) < len(spare) { // damaged postings may repeat a row
			kept = append(kept, rows[h.index])
		}
	}
	return kept
}

// holders lists the rows that hold the word, in the array of room.
func (p *postings) holders(rows []uint32, room []holder) []holder {
	found := room[:0]
	if !p.areApart(rows, halvedApart) {
		for i := 0; i < len(rows) && p.at < len(p.rows); i++ {
			if p.has(rows[i]) {
				found = append(found, holder{uint32(i), uint32(p.first + p.at)})
			}
		}
		return found
	}
	from := p.at
	p.at = seek(p.rows, from, rows[len(rows)-1])
	span, places := p.rows[from:min(p.at+1, len(p.rows))], room[:len(rows)]
	clear(places)
	// All the searches take each step together and with no branch, so that their cache misses overlap.
	for size := uint32(len(span)); size > 1; size -= size / 2 {
		for i, row := range rows {
			before := (int64(span[places[i].posting+size/2-1]) - int64(row)) >> 63
			places[i].posting += size / 2 & uint32(before)
		}
	}
	for i, place := range places {
		if span[place.posting] == rows[i] {
			found = append(found, holder{uint32(i), uint32(p.first+from) + place.posting})
		}
	}
	return found
}
