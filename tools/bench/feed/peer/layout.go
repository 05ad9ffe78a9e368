package peer

import (
	"encoding/binary"
	"math"

	"github.com/trawl/trawl/tools/bench/workload"
)

// A key is one of these bytes and a 32-bit id. Numbers are little-endian.
const (
	itemKey       = 'i' // a row
	historyKey    = 'h' // entries: an id and seconds, 4 bytes each
	userVectorKey = 'u' // float32s
	popularKey    = 'p' // entries: an id and a float32; its id is 0
	stockKey      = 's' // a bit for each item, set if it is in stock; its id is 0
	firstX2IKey   = '0' // entries, and so on for each table

	vectorSet  = "vectors" // its elements are 32-bit ids
	entryBytes = 8
)

// The vector set's graph. Its vectors are held as Redis does by default, in 8-bit codes.
const (
	graphM              = 16
	graphEfConstruction = 64
)

var le = binary.LittleEndian

// row is an item: stock, category and brand in 2 bytes each, cents, ctr and quality in 4,
// and the title.
type row []byte

const titleAt = 18

func appendRow(dst []byte, i workload.Item) []byte {
	dst = le.AppendUint16(le.AppendUint16(le.AppendUint16(dst, uint16(i.Stock)), uint16(i.Category)), uint16(i.Brand))
	dst = le.AppendUint32(le.AppendUint32(le.AppendUint32(dst, uint32(i.Cents)), math.Float32bits(i.CTR)),
		math.Float32bits(i.Quality))
	return append(dst, i.Title...)
}

// fields is what ranking reads of a row.
type fields struct {
	ctr, quality    float32
	cents           uint32
	category, brand uint16
}

func (r row) fields() fields {
	return fields{
		category: le.Uint16(r[2:]), brand: le.Uint16(r[4:]), cents: le.Uint32(r[6:]),
		ctr: math.Float32frombits(le.Uint32(r[10:])), quality: math.Float32frombits(le.Uint32(r[14:])),
	}
}

func (f fields) price() float64 { return float64(f.cents) / 100 }

func floatAt(b []byte) float64 { return float64(math.Float32frombits(le.Uint32(b))) }

func appendList(dst []byte, list []workload.Entry) []byte {
	for _, e := range list {
		dst = le.AppendUint32(le.AppendUint32(dst, uint32(e.Item)), math.Float32bits(float32(e.Score)))
	}
	return dst
}

func appendHistory(dst []byte, list []workload.Entry) []byte {
	for _, e := range list {
		dst = le.AppendUint32(le.AppendUint32(dst, uint32(e.Item)), uint32(e.Score))
	}
	return dst
}

func appendVector(dst []byte, vector []float32) []byte {
	for _, x := range vector {
		dst = le.AppendUint32(dst, math.Float32bits(x))
	}
	return dst
}

// stock is the value of stockKey, in the order of SETBIT.
type stock []byte

func (s stock) add(item uint32)      { s[item/8] |= 0x80 >> (item % 8) }
func (s stock) has(item uint32) bool { return s[item/8]&(0x80>>(item%8)) != 0 }
