package words

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/blob"
)

type posting struct{ row, frequency uint32 }

// Builder collects the texts of one field. Its zero value is ready to use.
type Builder struct {
	Language *Language

	analyzer analyzer
	postings map[string]*[]posting
	lengths  []uint32
}

// Add appends a row: the first call gives row 0. A row with no text is added as "".
func (b *Builder) Add(text string) {
	if b.postings == nil {
		b.postings = map[string]*[]posting{}
	}
	var length int
	if b.Language == nil { // its terms need no strings made
		length = b.analyzer.plain.split(text)
		for i := range length {
			addTerm(b, b.analyzer.plain.word(i))
		}
	} else {
		tokens := b.analyzer.analyze(b.Language, text)
		length = len(tokens)
		eachTerm(tokens, func(term string) { addTerm(b, term) })
	}
	b.lengths = append(b.lengths, uint32(length))
}

func addTerm[T string | []byte](b *Builder, term T) {
	row := uint32(len(b.lengths))
	switch list := b.postings[string(term)]; {
	case list == nil:
		b.postings[string(term)] = &[]posting{{row, 1}}
	case (*list)[len(*list)-1].row == row:
		(*list)[len(*list)-1].frequency++
	default:
		*list = append(*list, posting{row, 1})
	}
}

// Build returns the index of the rows added so far.
func (b *Builder) Build() ([]byte, error) {
	ix := Index{lengths: b.lengths, postingStarts: []uint32{0}, blockStarts: []uint32{0}}
	for _, length := range b.lengths {
		ix.rowsWithWords += uint64(min(length, 1))
		ix.totalLength += uint64(length)
	}
	if len(b.lengths) > math.MaxUint32 || ix.totalLength > math.MaxUint32 {
		return nil, fmt.Errorf("a text index is past its limit of %d rows or words per part", math.MaxUint32)
	}
	for _, word := range slices.Sorted(maps.Keys(b.postings)) {
		if err := ix.words.Append([]byte(word)); err != nil {
			return nil, err
		}
		ix.addPostings(*b.postings[word])
		ix.addBlocks(*b.postings[word])
	}
	return ix.pack(), nil
}

func (ix *Index) addPostings(list []posting) {
	for _, p := range list {
		if p.frequency >= largeFrequency {
			ix.largePostings = append(ix.largePostings, uint32(len(ix.postingRows)))
			ix.largeFrequencies = append(ix.largeFrequencies, p.frequency)
		}
		ix.postingRows = append(ix.postingRows, p.row)
		ix.frequencies = append(ix.frequencies, byte(min(p.frequency, largeFrequency)))
	}
	ix.postingStarts = append(ix.postingStarts, uint32(len(ix.postingRows)))
}

// addBlocks summarises each whole block of a word's postings. The rest, which is all that a rare word has, gets none.
func (ix *Index) addBlocks(list []posting) {
	for ; len(list) >= blockPostings; list = list[blockPostings:] {
		var block [blockSize]uint32
		for _, p := range list[:blockPostings] {
			shortest := &block[blockShortestSingle]
			if p.frequency > 1 {
				shortest = &block[blockShortestRepeated]
				block[blockMaxFrequency] = max(block[blockMaxFrequency], p.frequency)
			}
			if length := ix.lengths[p.row]; *shortest == 0 || length < *shortest {
				*shortest = length
			}
		}
		ix.blocks = append(ix.blocks, block[:]...)
	}
	ix.blockStarts = append(ix.blockStarts, uint32(len(ix.blocks)))
}

func (ix *Index) pack() []byte {
	return blob.Pack(magic, uint32(len(ix.lengths)), [][]byte{
		sectionTotals:           blob.Bytes([]uint64{ix.rowsWithWords, ix.totalLength}),
		sectionLengths:          blob.Bytes(ix.lengths),
		sectionWordEnds:         blob.Bytes(ix.words.Ends),
		sectionWords:            ix.words.Data,
		sectionPostingStarts:    blob.Bytes(ix.postingStarts),
		sectionPostingRows:      blob.Bytes(ix.postingRows),
		sectionFrequencies:      ix.frequencies,
		sectionLargePostings:    blob.Bytes(ix.largePostings),
		sectionLargeFrequencies: blob.Bytes(ix.largeFrequencies),
		sectionBlockStarts:      blob.Bytes(ix.blockStarts),
		sectionBlocks:           blob.Bytes(ix.blocks),
	})
}
