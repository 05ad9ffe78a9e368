package part

import (
	"iter"

	"github.com/trawl/trawl/index/internal/partfile"
)

// hashIndex finds a key's row by linear probing. A cell holds a row plus one, or 0.
type hashIndex []uint32

// keyHash takes the bits of an id's hash that have the least to do with its part.
func keyHash(hash int64) uint32 { return uint32(uint64(hash) >> 32) }

func (x hashIndex) home(hash uint32) int { return int(uint64(hash) * uint64(len(x)) >> 32) }

func (x hashIndex) next(cell int) int {
	if cell+1 == len(x) {
		return 0
	}
	return cell + 1
}

func buildHash(hashes iter.Seq[int64], rows int) hashIndex {
	x := make(hashIndex, rows+rows/2+1)
	var row uint32
	for hash := range hashes {
		cell := x.home(uint32(hash))
		for x[cell] != 0 {
			cell = x.next(cell)
		}
		row++
		x[cell] = row
	}
	return x
}

func (x hashIndex) check(f *partfile.File, rows int) error {
	used := 0
	known := f.All(len(x), func(from, to int) bool {
		var last uint32
		for _, cell := range x[from:to] {
			last = max(last, cell)
			used += int(min(cell, 1))
		}
		return int(last) <= rows
	})
	if !known {
		return partfile.Damaged("the hash index names a row that is not there")
	}
	if used != rows || used == len(x) {
		return partfile.Damaged("the hash index has %d rows in %d cells, for %d keys", used, len(x), rows)
	}
	return nil
}

// Find returns the row of a key, given its ids.Hash.
func (p *Part) Find(key string, hash int64) (uint32, bool) {
	for cell := p.hash.home(keyHash(hash)); p.hash[cell] != 0; cell = p.hash.next(cell) {
		if row := p.hash[cell] - 1; p.Keys.At(row) == key {
			return row, true
		}
	}
	return 0, false
}
