// Package words is the index of one text field: it splits text into words and ranks rows by BM25.
//
// Words end at Unicode word boundaries (UAX #29) and hold a letter or a number. They are case-folded and
// NFKC-normalised. A run of Chinese, Japanese or Korean characters gives each neighbouring pair, or its
// only character:
//
//	"Don't STOP, 3.5mm!"  ->  don't stop 3.5mm
//	"陶瓷杯 of 茶"          ->  陶瓷 瓷杯 of 茶
//
// A Language (language.go, analyze.go) also stems words and drops their accents. It takes each character of a script
// without spaces as a word, and indexes the pairs and the unstemmed words besides.
//
// A Builder gives one flat blob, which Open reads in place. To search a table of several blobs, take the
// query's Distinct words, gather Stats from every blob, make a Scorer for each field and one Query (query.go), and
// Search each part with it: by MaxScore for any word of one field (search.go), or else by intersection (intersect.go).
// Damaged bytes give an error or wrong results, never a panic; checksums are the caller's job.
package words

import (
	"fmt"
	"slices"

	"github.com/trawl/trawl/index/internal/blob"
)

const magic = "WRD1"

const (
	sectionTotals = iota
	sectionLengths
	sectionWordEnds
	sectionWords
	sectionPostingStarts
	sectionPostingRows
	sectionFrequencies
	sectionLargePostings
	sectionLargeFrequencies
	sectionBlockStarts
	sectionBlocks
	sectionCount
)

const (
	// largeFrequency in a posting's byte says that its frequency is listed apart.
	largeFrequency = 255
	// blockPostings is how many postings share a bound on their scores.
	blockPostings = 64
)

// A block is three numbers, each 0 where the block has no such row.
const (
	blockShortestSingle   = iota // the length of the shortest row that holds the word once
	blockShortestRepeated        // the length of the shortest row that holds it more often
	blockMaxFrequency            // the most often that one of the latter holds it
	blockSize
)

var errPostings = fmt.Errorf("%w: a word's postings are out of order or out of bounds", blob.ErrDamaged)

// Index reads a blob. It is safe for concurrent use.
type Index struct {
	rowsWithWords uint64
	totalLength   uint64
	lengths       []uint32     // per row
	words         blob.Strings // sorted

	postingStarts    []uint32 // word w has the postings from postingStarts[w] up to postingStarts[w+1]
	postingRows      []uint32
	frequencies      []byte
	largePostings    []uint32 // the postings whose frequency does not fit a byte, ascending
	largeFrequencies []uint32
	blockStarts      []uint32 // like postingStarts, into blocks
	blocks           []uint32
}

// Open reads the header of a blob, which must be 8-byte aligned and stay unchanged while the index is used.
func Open(data []byte) (*Index, error) {
	rows, s, err := blob.Unpack(data, magic, sectionCount)
	if err != nil {
		return nil, err
	}
	ix := &Index{
		lengths:          blob.View[uint32](s[sectionLengths]),
		words:            blob.Strings{Ends: blob.View[uint32](s[sectionWordEnds]), Data: s[sectionWords]},
		postingStarts:    blob.View[uint32](s[sectionPostingStarts]),
		postingRows:      blob.View[uint32](s[sectionPostingRows]),
		frequencies:      s[sectionFrequencies],
		largePostings:    blob.View[uint32](s[sectionLargePostings]),
		largeFrequencies: blob.View[uint32](s[sectionLargeFrequencies]),
		blockStarts:      blob.View[uint32](s[sectionBlockStarts]),
		blocks:           blob.View[uint32](s[sectionBlocks]),
	}
	totals := blob.View[uint64](s[sectionTotals])
	if len(totals) != 2 || totals[0] > uint64(rows) || len(ix.lengths) != int(rows) ||
		len(ix.postingStarts) != len(ix.words.Ends)+1 || len(ix.blockStarts) != len(ix.postingStarts) ||
		len(ix.frequencies) != len(ix.postingRows) || len(ix.largeFrequencies) != len(ix.largePostings) {
		return nil, fmt.Errorf("%w: its sections disagree in size", blob.ErrDamaged)
	}
	ix.rowsWithWords, ix.totalLength = totals[0], totals[1]
	return ix, nil
}

// Rows returns the number of rows that the index was built for.
func (ix *Index) Rows() int { return len(ix.lengths) }

// AddStats adds this index's share to the statistics of a query. They may start as the zero value.
func (ix *Index) AddStats(stats *Stats, query []string) {
	if len(stats.WordRows) == 0 {
		stats.WordRows = make([]int64, len(query))
	}
	stats.Rows += int64(ix.rowsWithWords)
	stats.Length += int64(ix.totalLength)
	for i, word := range query {
		if w, ok := ix.words.Find(word); ok {
			stats.WordRows[i] += int64(ix.postingStarts[w+1] - ix.postingStarts[w])
		}
	}
}

// frequency returns how often a posting's row holds its word.
func (ix *Index) frequency(posting int) uint32 {
	if f := ix.frequencies[posting]; f != largeFrequency {
		return uint32(f)
	}
	return ix.listedFrequency(posting)
}

func (ix *Index) listedFrequency(posting int) uint32 {
	if i, ok := slices.BinarySearch(ix.largePostings, uint32(posting)); ok {
		return ix.largeFrequencies[i]
	}
	return largeFrequency
}
