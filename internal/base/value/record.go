package value

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"
	"unsafe"

	"github.com/trawl/trawl/internal/base/arena"
)

// Record is the head of some numbered values that lie in one block of words with no pointers, which the collector
// need not read. It never changes, and is never stored. A cell for each value follows the head, by ascending number,
// and then the values that do not fit their cells.
type Record struct {
	tag   uint32 // the count of cells, above the flags
	words uint32
}

// cell holds a small number, or else says at which word after the cells its value starts.
type cell struct {
	tag  uint32 // the value's number, above its type, inCell and narrowed
	bits uint32
}

const (
	tagShift = 8
	inCell   = 1 << 7
	narrowed = 1 << 6 // a list of numbers has 32 bits for each

	// RecordNumbers is how many numbers a record can tell apart.
	RecordNumbers = 1 << (32 - tagShift)
)

// EmptyRecord has flags and no values.
func EmptyRecord(flags uint8) Record { return Record{tag: uint32(flags), words: 1} }

// Flags returns what the record's maker noted.
func (r *Record) Flags() uint8 { return uint8(r.tag) }

// Words returns the whole record, not to be changed. Nil has none.
func (r *Record) Words() []uint64 {
	if r == nil {
		return nil
	}
	return unsafe.Slice((*uint64)(unsafe.Pointer(r)), r.words)
}

// RecordAt returns the record with which some words start.
func RecordAt(words []uint64) *Record { return (*Record)(unsafe.Pointer(&words[0])) }

func (r *Record) word(i uint32) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(r), 8*uintptr(i)) }

func (r *Record) cell(i uint32) cell { return *(*cell)(r.word(1 + i)) }

// Get returns the value of a number, which borrows from the record and the arena, and whether it has one.
func (r *Record) Get(a *arena.Arena, number int) (Value, bool) {
	if r == nil {
		return Value{}, false
	}
	for i := min(uint32(number)+1, r.tag>>tagShift); i > 0; i-- { // no cell lies after its number
		if c := r.cell(i - 1); c.tag>>tagShift == uint32(number) {
			return r.value(a, c), true
		} else if c.tag>>tagShift < uint32(number) {
			break
		}
	}
	return Value{}, false
}

// Each yields the values whose numbers are below an end.
func (r *Record) Each(a *arena.Arena, end int, yield func(number int, v Value)) {
	for i := uint32(0); r != nil && i < r.tag>>tagShift; i++ {
		if c := r.cell(i); int(c.tag>>tagShift) < end {
			yield(int(c.tag>>tagShift), r.value(a, c))
		}
	}
}

// Read sets each of some values to that of its index, or to null.
func (r *Record) Read(a *arena.Arena, values []Value) {
	clear(values)
	r.Each(a, len(values), func(number int, v Value) { values[number] = v })
}

func (r *Record) value(a *arena.Arena, c cell) Value {
	switch t := Type(c.tag) &^ inCell; {
	case c.tag&narrowed != 0:
		return widened(a, t&^narrowed, r.word(1+r.tag>>tagShift+c.bits))
	case c.tag&inCell == 0:
		return valueAt(a, t, r.word(1+r.tag>>tagShift+c.bits))
	case t == Float:
		return OfFloat(float64(math.Float32frombits(c.bits)))
	default:
		return Value{typ: t, bits: uint64(int32(c.bits))}
	}
}

// valueAt reads a number, or a length and then bytes or elements. Strings are their ends, and then all their bytes.
func valueAt(a *arena.Arena, t Type, at unsafe.Pointer) Value {
	v := Value{typ: t, bits: *(*uint64)(at), data: at}
	switch {
	case t < String, v.bits == 0: // an empty list's pointer would be past the record, or to less than an element
		v.data = nil
	case t != Strings:
		v.data = unsafe.Add(at, 8)
	default:
		list, ends := arena.Strings.Make(a, int(v.bits)), unsafe.Slice((*uint32)(unsafe.Add(at, 8)), v.bits)
		text := unsafe.String((*byte)(at), 8+4*len(ends)+int(ends[len(ends)-1]))[8+4*len(ends):]
		var start uint32
		for i, end := range ends {
			list[i], start = text[start:end], end
		}
		return OfStrings(list)
	}
	return v
}

func widened(a *arena.Arena, t Type, at unsafe.Pointer) Value {
	narrow := unsafe.Slice((*uint32)(unsafe.Add(at, 8)), *(*uint64)(at))
	wide := arena.Dirty[uint64](a, len(narrow))
	for i, bits := range narrow {
		if wide[i] = uint64(int32(bits)); t == Floats {
			wide[i] = math.Float64bits(float64(math.Float32frombits(bits)))
		}
	}
	return ofList(t, wide)
}

// isNarrow reports whether a value is a list of numbers that would each fit a cell.
func isNarrow(v Value) bool {
	if v.typ != Ints && v.typ != Floats {
		return false
	}
	for i := range v.Len() {
		if _, fits := fit(v.At(i)); !fits {
			return false
		}
	}
	return v.Len() > 0
}

// fit returns what a cell holds for a value that needs no more.
func fit(v Value) (bits uint32, fits bool) {
	switch v.typ {
	case Float:
		narrow := float32(v.Float())
		return math.Float32bits(narrow), float64(narrow) == v.Float()
	case Null, Bool, Int, Time, Empty:
		return uint32(v.bits), uint64(int32(v.bits)) == v.bits
	}
	return 0, false
}

// wordsOf counts those of a value that does not fit its cell.
func wordsOf(v Value) int {
	if isNarrow(v) {
		return 1 + (v.Len()+1)/2
	}
	size := len(v.Str()) + 8*len(v.Ints()) + 8*len(v.Floats())
	for _, s := range v.Strings() {
		size += 4 + len(s)
	}
	return 1 + (size+7)/8
}

func bytesOf[T any](list []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(list))), len(list)*int(unsafe.Sizeof(list[0])))
}

// writeValue is the reverse of valueAt and widened.
func writeValue(dst []uint64, v Value) {
	dst[0] = v.bits
	rest := bytesOf(dst)[8:]
	if isNarrow(v) {
		for i := range v.Len() {
			bits, _ := fit(v.At(i))
			binary.NativeEndian.PutUint32(rest[4*i:], bits)
		}
		return
	}
	switch v.typ {
	case String:
		copy(rest, v.Str())
	case Ints:
		copy(rest, bytesOf(v.Ints()))
	case Floats:
		copy(rest, bytesOf(v.Floats()))
	case Strings:
		text, end := rest[4*v.bits:], 0
		for i, s := range v.Strings() {
			end += copy(text[end:], s)
			binary.NativeEndian.PutUint32(rest[4*i:], uint32(end))
		}
	}
}

// sharedWords is the most that a record may have for a RecordBuilder to hash it. A longer one is shared only with the
// last of those.
const sharedWords = 64

var recordSeed = maphash.MakeSeed()

// RecordBuilder makes records, one after another. The zero value is ready.
type RecordBuilder struct {
	cells   []cell
	outside []Value // those that do not fit their cells
	words   int     // that they take

	// Many updates say the same of different keys. They share a record.
	recent  [64]*Record
	scratch [sharedWords]uint64

	lastLong, spare []uint64
}

// Add gives the next record a value, which it borrows until then. Numbers must ascend.
func (b *RecordBuilder) Add(number int, v Value) {
	tag := uint32(number)<<tagShift | uint32(v.typ)
	if bits, fits := fit(v); fits {
		b.cells = append(b.cells, cell{tag | inCell, bits})
		return
	}
	if isNarrow(v) {
		tag |= narrowed
	}
	b.cells = append(b.cells, cell{tag, uint32(b.words)})
	b.outside = append(b.outside, v)
	b.words += wordsOf(v)
}

// AddAll adds the values that are not null, each under its index.
func (b *RecordBuilder) AddAll(values []Value) {
	for i := range values {
		if !values[i].IsNull() {
			b.Add(i, values[i])
		}
	}
}

// Pack returns a record of the values that are not null, or nil if all are.
func (b *RecordBuilder) Pack(values []Value) *Record {
	b.AddAll(values)
	if len(b.cells) == 0 {
		return nil
	}
	return b.Build(0)
}

func (b *RecordBuilder) size() int { return 1 + len(b.cells) + b.words }

// Build returns a record of what has been added.
func (b *RecordBuilder) Build(flags uint8) *Record {
	if b.size() > sharedWords {
		return b.buildLong(flags)
	}
	words := b.scratch[:b.size()]
	clear(words)
	b.write(words, flags)
	recent := &b.recent[maphash.Bytes(recordSeed, bytesOf(words))%uint64(len(b.recent))]
	if !slices.Equal((*recent).Words(), words) {
		*recent = RecordAt(slices.Clone(words))
	}
	return *recent
}

func (b *RecordBuilder) buildLong(flags uint8) *Record {
	words := b.spare
	if len(words) == b.size() {
		clear(words)
	} else {
		words = make([]uint64, b.size())
	}
	if b.write(words, flags); slices.Equal(words, b.lastLong) {
		b.spare = words
	} else {
		b.lastLong, b.spare = words, nil
	}
	return RecordAt(b.lastLong)
}

// BuildWithRoom is Build for a caller that puts so many words of its own after the record, in the same block.
func (b *RecordBuilder) BuildWithRoom(flags uint8, room int) []uint64 {
	words := make([]uint64, b.size()+room)
	b.write(words, flags)
	return words
}

func (b *RecordBuilder) write(dst []uint64, flags uint8) {
	*RecordAt(dst) = Record{uint32(len(b.cells))<<tagShift | uint32(flags), uint32(b.size())}
	copy(bytesOf(dst)[8:], bytesOf(b.cells))
	at := 1 + len(b.cells)
	for _, v := range b.outside {
		writeValue(dst[at:], v)
		at += wordsOf(v)
	}
	clear(b.outside)
	b.cells, b.outside, b.words = b.cells[:0], b.outside[:0], 0
}
