package words

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/index/internal/blob"
	"github.com/trawl/trawl/index/internal/terms"
	"github.com/trawl/trawl/internal/base/bit"
)

// Builder collects the texts of one field. Its zero value is ready to use.
type Builder struct {
	Language *Language

	analyzer analyzer
	terms    terms.Sequence
	counts   []uint32 // by row, of its terms
	lengths  []uint32
}

// Add appends a row: the first call gives row 0. A row with no text is added as "".
func (b *Builder) Add(text string) {
	var length, count int
	if b.Language == nil { // its terms need no strings made
		length = b.analyzer.plain.split(text)
		for ; count < length; count++ {
			word := b.analyzer.plain.word(count)
			b.terms.Add(unsafe.String(unsafe.SliceData(word), len(word)))
		}
	} else {
		tokens := b.analyzer.analyze(b.Language, text)
		length = len(tokens)
		eachTerm(tokens, func(term string) {
			b.terms.Add(term)
			count++
		})
	}
	b.counts, b.lengths = append(b.counts, uint32(count)), append(b.lengths, uint32(length))
}

// Build returns the index of the rows added so far, and empties the builder.
func (b *Builder) Build() ([]byte, error) {
	words, ranks, err := b.terms.Rank()
	if err != nil {
		return nil, err
	}
	ix, counts := Index{words: words, lengths: b.lengths, blockStarts: []uint32{0}}, b.counts
	b.counts, b.lengths = nil, nil
	for _, length := range ix.lengths {
		ix.rowsWithWords += uint64(min(length, 1))
		ix.totalLength += uint64(length)
	}
	if len(ix.lengths) >= math.MaxUint32 || ix.totalLength > math.MaxUint32 || len(ranks) > math.MaxUint32 {
		return nil, fmt.Errorf("a text index is past its limit of %d rows or words per part", math.MaxUint32)
	}
	ix.countPostings(ranks, counts)
	ix.fillPostings(ranks, counts)
	for w := range ix.words.Ends {
		ix.addBlocks(int(ix.postingStarts[w]), int(ix.postingStarts[w+1]))
	}
	return ix.pack(), nil
}

// countPostings sets postingStarts. It takes the words of all rows end to end, and how many each row has.
func (ix *Index) countPostings(words, counts []uint32) {
	starts, seenUpTo := make([]uint32, len(ix.words.Ends)+1), make([]uint32, len(ix.words.Ends))
	for row, count := range counts {
		for _, w := range words[:count] {
			starts[w+1] += uint32(bit.Of(seenUpTo[w] <= uint32(row)))
			seenUpTo[w] = uint32(row) + 1
		}
		words = words[count:]
	}
	for w := range seenUpTo {
		starts[w+1] += starts[w]
	}
	ix.postingStarts = starts
}

// fillPostings deals the rows to their words.
func (ix *Index) fillPostings(words, counts []uint32) {
	total := ix.postingStarts[len(ix.words.Ends)]
	ix.postingRows, ix.frequencies = make([]uint32, total), bytes.Repeat([]byte{1}, int(total))
	next, seenUpTo := slices.Clone(ix.postingStarts), make([]uint32, len(ix.words.Ends))
	beyondLarge := map[uint32]uint32{} // by posting
	for row, count := range counts {
		for _, w := range words[:count] {
			if seenUpTo[w] <= uint32(row) {
				ix.postingRows[next[w]], seenUpTo[w] = uint32(row), uint32(row)+1
				next[w]++
			} else if posting := next[w] - 1; ix.frequencies[posting] == largeFrequency {
				beyondLarge[posting]++
			} else if ix.frequencies[posting]++; ix.frequencies[posting] == largeFrequency {
				beyondLarge[posting] = 0
			}
		}
		words = words[count:]
	}
	ix.largePostings = slices.Sorted(maps.Keys(beyondLarge))
	for _, posting := range ix.largePostings {
		ix.largeFrequencies = append(ix.largeFrequencies, largeFrequency+beyondLarge[posting])
	}
}

// addBlocks summarises each whole block of a word's postings. The rest, which is all that a rare word has, gets none.
func (ix *Index) addBlocks(from, to int) {
	for ; from+blockPostings <= to; from += blockPostings {
		var lengths [blockPostings]uint32
		for i := range lengths { // apart, so that these cache misses overlap
			lengths[i] = ix.lengths[ix.postingRows[from+i]]
		}
		var block [blockSize]uint32
		for i, length := range &lengths {
			shortest := &block[blockShortestSingle]
			if frequency := ix.frequency(from + i); frequency > 1 {
				shortest = &block[blockShortestRepeated]
				block[blockMaxFrequency] = max(block[blockMaxFrequency], frequency)
			}
			if *shortest == 0 || length < *shortest {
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
