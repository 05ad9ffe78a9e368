package wire

import (
	"encoding/binary"
	"unsafe"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
)

// ErrDamaged is the error of bytes that are not the message expected.
var ErrDamaged = fault.Bad("the message is damaged, or is not of the schema trawl.fbs")

// sharing is how many times over a message's bytes may be read. Without a bound, offsets
// that all lead to one vector would make a small message decode to a huge one.
const sharing = 4

// Table is a FlatBuffers table whose accessors check bounds. After damage they give
// zero values, so a decoder reads on and asks Err at its end. A slot is the index of a
// field in the schema's table, from 0. Strings and vectors point into the message.
// The tables of one message are for one goroutine at a time.
type Table struct {
	*reader
	at int // 0 if the table is absent

	// Where the offsets of its fields lie. A slice would be a fifth word, and Go keeps only four in registers.
	vtable, vtableEnd int
}

type reader struct {
	data    []byte
	budget  int
	damaged bool
}

// Root returns a message's root table. The message must never change afterwards.
func Root(message []byte) Table { return new(Reader).Root(message) }

// Reader is the state of one reading of a message, for a caller that makes no garbage.
type Reader struct{ reader reader }

// Root is the function Root. The tables that r gave before must no longer be read.
func (r *Reader) Root(message []byte) Table {
	r.reader = reader{data: message, budget: sharing * len(message)}
	return r.reader.table(r.reader.follow(0))
}

// Fork returns a table as r reads it. That lets another goroutine read it, and has damage to it noted apart.
func (r *Reader) Fork(t Table) Table {
	r.reader = *t.reader
	t.reader = &r.reader
	return t
}

// Readers allocates readers.
var Readers = arena.NewKind[Reader]()

// Err returns ErrDamaged if anything read of the message so far was.
func (r *reader) Err() error {
	if r.damaged {
		return ErrDamaged
	}
	return nil
}

// Require marks the message as damaged unless a decoder's own condition holds. It
// reports whether all is well so far.
func (r *reader) Require(holds bool) bool {
	r.damaged = r.damaged || !holds
	return !r.damaged
}

func (r *reader) has(at, size int) bool {
	return r.Require(at >= 0 && size >= 0 && size <= len(r.data)-at)
}

func (r *reader) spend(size int) bool {
	r.budget -= size
	return r.Require(r.budget >= 0)
}

func (r *reader) uint32(at int) uint32 {
	if !r.has(at, 4) {
		return 0
	}
	return binary.LittleEndian.Uint32(r.data[at:])
}

func (r *reader) follow(at int) int {
	offset := r.uint32(at)
	r.Require(offset >= 4)
	return at + int(offset)
}

func (r *reader) table(at int) Table {
	vtable := at - int(int32(r.uint32(at)))
	size := int(uint16(r.uint32(vtable)))
	if !r.Require(size >= 4) || !r.has(vtable, size) || !r.spend(4) {
		return Table{reader: r}
	}
	return Table{r, at, vtable + 4, vtable + size}
}

// vector finds the elements that the offset at a position leads to.
func (r *reader) vector(at, width int) (start, n int) {
	at = r.follow(at)
	n = int(r.uint32(at))
	if !r.has(at+4, n*width) || !r.spend(n*width) {
		return 0, 0
	}
	return at + 4, n
}

func (r *reader) string(at int) string {
	start, n := r.vector(at, 1)
	return asString(r.data[start : start+n])
}

func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// field returns the position of a field, or 0 if it is absent.
func (t Table) field(slot int) int {
	at := t.vtable + 2*slot
	if at+2 > t.vtableEnd {
		return 0
	}
	if offset := binary.LittleEndian.Uint16(t.data[at:]); offset != 0 {
		return t.at + int(offset)
	}
	return 0
}

// Has reports whether a field is there.
func (t Table) Has(slot int) bool { return t.field(slot) != 0 }

// Number is what scalars and vectors hold, in the byte order of amd64 and arm64.
type Number interface {
	~uint8 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// Scalar returns a number whose default is 0.
func Scalar[T Number](t Table, slot int) (x T) {
	if at := t.field(slot); at != 0 && t.has(at, int(unsafe.Sizeof(x))) {
		x = *(*T)(unsafe.Pointer(&t.data[at]))
	}
	return x
}

// Vector returns a vector of numbers, without copying. Read a [bool] as bytes.
func Vector[T Number](t Table, slot int) []T {
	start, n := t.elements(slot, int(unsafe.Sizeof(T(0))))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&t.data[start])), n)
}

func (t Table) elements(slot, width int) (start, n int) {
	if at := t.field(slot); at != 0 {
		return t.vector(at, width)
	}
	return 0, 0
}

// Bool returns a bool whose default is false.
func (t Table) Bool(slot int) bool { return Scalar[uint8](t, slot) != 0 }

// String returns a string.
func (t Table) String(slot int) string { return asString(Vector[byte](t, slot)) }

// Strings returns a vector of strings.
func (t Table) Strings(slot int) []string {
	start, n := t.elements(slot, 4)
	if n == 0 {
		return nil
	}
	list := make([]string, n)
	for i := range list {
		list[i] = t.string(start + 4*i)
	}
	return list
}

// Table returns a table, which has no fields if it is absent.
func (t Table) Table(slot int) Table {
	if at := t.field(slot); at != 0 {
		return t.table(t.follow(at))
	}
	return Table{reader: t.reader}
}

// Tables decodes a vector of tables, stopping at damage.
func Tables[T any](t Table, slot int, decode func(Table) T) []T {
	return TablesIn(nil, arena.Kind[T]{}, t, slot, decode)
}

// TablesIn is Tables in an arena, which may be nil.
func TablesIn[T any](a *arena.Arena, kind arena.Kind[T], t Table, slot int, decode func(Table) T) []T {
	const trusted = 32 // room for more is made only as they prove sound
	start, n := t.elements(slot, 4)
	if n == 0 {
		return nil
	}
	list := kind.Make(a, min(n, trusted))[:0]
	for i := 0; i < n && !t.damaged; i++ {
		list = append(list, decode(t.table(t.follow(start+4*i))))
	}
	return list
}

// Each visits a vector of tables, stopping at damage.
func (t Table) Each(slot int, visit func(Table)) {
	start, n := t.elements(slot, 4)
	for i := 0; i < n && !t.damaged; i++ {
		visit(t.table(t.follow(start + 4*i)))
	}
}
