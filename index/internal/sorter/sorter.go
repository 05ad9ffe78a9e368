// Package sorter groups records by part and key in bounded memory. Past its budget it writes sorted runs to
// a scratch file, and merges them when a part is read. Records of one key stay in the order of their arrival.
package sorter

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/ids"
)

const (
	// A record is its key behind a 16-bit length, then its payload. Big-endian, that much sorts bytewise as ids do.
	keyLengthBytes = 2
	prefixBytes    = 16
	// A record takes its key's next payloads until it is this long, which spares sorting a list entry by entry.
	joinedBytes = 64 << 10
)

// ref is a record in memory.
type ref struct {
	high, low    uint64 // its first bytes, up to the key's end
	offset, size uint32
}

// extent is one part's records in one run, each behind a 32-bit length.
type extent struct{ offset, size int64 }

// Sorter takes records from one goroutine. After Seal, different parts may be read at once.
type Sorter struct {
	dir             string
	budget, workers int

	data   []byte
	refs   [][]ref // by part
	held   int     // refs in all
	latest *ref

	file *os.File
	size int64
	runs [][]extent // by part
}

// New returns a sorter that holds about budget bytes, and spills into dir.
func New(dir string, parts, budget, workers int) *Sorter {
	return &Sorter{
		dir: dir, budget: min(budget, math.MaxInt32), workers: workers,
		refs: make([][]ref, parts), runs: make([][]extent, parts),
	}
}

func split(record []byte) (key string, payload []byte) {
	end := keyLengthBytes + int(binary.BigEndian.Uint16(record))
	return partfile.Text(record[keyLengthBytes:end]), record[end:]
}

func (s *Sorter) record(r *ref) []byte { return s.data[r.offset:][:r.size] }

func (s *Sorter) key(r *ref) string {
	key, _ := split(s.record(r))
	return key
}

// Add copies a payload. A key has at most ids.MaxBytes, and always the same part.
func (s *Sorter) Add(part int, key string, payload []byte) error {
	if need := len(s.data) + keyLengthBytes + len(key) + len(payload); need > cap(s.data) {
		s.data = append(make([]byte, 0, max(need, min(4*need, s.budget))), s.data...)
	}
	if s.latest == nil || s.latest.size >= joinedBytes || s.key(s.latest) != key {
		start := len(s.data)
		s.data = append(binary.BigEndian.AppendUint16(s.data, uint16(len(key))), key...)
		var prefix [prefixBytes]byte
		copy(prefix[:], s.data[start:])
		s.refs[part] = append(s.refs[part], ref{
			high: binary.BigEndian.Uint64(prefix[:]), low: binary.BigEndian.Uint64(prefix[8:]), offset: uint32(start),
		})
		s.latest = &s.refs[part][len(s.refs[part])-1]
		s.held++
	}
	s.data = append(s.data, payload...)
	s.latest.size = uint32(len(s.data)) - s.latest.offset
	if len(s.data)+s.held*int(unsafe.Sizeof(ref{})) >= s.budget {
		return s.spill()
	}
	return nil
}

func (s *Sorter) compare(a, b ref) int {
	switch {
	case a.high != b.high:
		return cmp.Compare(a.high, b.high)
	case a.low != b.low:
		return cmp.Compare(a.low, b.low)
	case a.high>>48 > prefixBytes-keyLengthBytes:
		if c := ids.Compare(s.key(&a), s.key(&b)); c != 0 {
			return c
		}
	}
	return cmp.Compare(a.offset, b.offset)
}

func (s *Sorter) sortHeld() {
	var group errgroup.Group
	group.SetLimit(s.workers)
	for _, refs := range s.refs {
		group.Go(func() error {
			s.sort(refs, make([]ref, len(refs)), 0)
			return nil
		})
	}
	_ = group.Wait() // sorting cannot fail
	s.latest = nil
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = spool.Scratch(s.dir); err != nil {
			return err
		}
	}
	s.sortHeld()
	out := bufio.NewWriterSize(s.file, 256<<10)
	var joined []byte
	for part, refs := range s.refs {
		start := s.size
		for rest := refs; len(rest) > 0; {
			joined, rest = s.join(joined[:0], rest)
			_, _ = out.Write(joined) // Flush reports a failure
			s.size += int64(len(joined))
		}
		if len(refs) > 0 {
			s.runs[part] = append(s.runs[part], extent{start, s.size - start})
		}
		s.refs[part] = refs[:0]
	}
	s.data, s.held = s.data[:0], 0
	return out.Flush()
}

// join fills an empty dst with one record, behind its length, for the first refs that share a key.
func (s *Sorter) join(dst []byte, refs []ref) (_ []byte, rest []ref) {
	first := &refs[0]
	key := s.key(first)
	dst = append(append(dst, 0, 0, 0, 0), s.record(first)...)
	for rest = refs[1:]; len(rest) > 0 && len(dst) < joinedBytes; rest = rest[1:] {
		next := &rest[0]
		if next.high != first.high || next.low != first.low || keyLengthBytes+len(key) > prefixBytes && s.key(next) != key {
			break
		}
		dst = append(dst, s.record(next)[keyLengthBytes+len(key):]...)
	}
	binary.LittleEndian.PutUint32(dst, uint32(len(dst)-4))
	return dst, rest
}

// Seal ends the adding.
func (s *Sorter) Seal() error {
	if s.file == nil {
		s.sortHeld()
		return nil
	}
	err := s.spill()
	s.data = nil
	clear(s.refs)
	return err
}

// Close frees the memory and the scratch file.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
	}
	*s = Sorter{}
}

// Each visits a part's keys in the order of ids, each with its payloads end to end. Both are valid during the call.
func (s *Sorter) Each(part int, visit func(key string, payloads []byte) error) error {
	var key, payloads []byte
	take := func(record []byte) error {
		next, payload := split(record)
		if key != nil && string(key) != next {
			if err := visit(partfile.Text(key), payloads); err != nil {
				return err
			}
			payloads = payloads[:0]
		}
		key = append(key[:0], next...)
		payloads = append(payloads, payload...)
		return nil
	}
	if err := s.merge(s.runs[part], take); err != nil {
		return err
	}
	for i := range s.refs[part] {
		if err := take(s.record(&s.refs[part][i])); err != nil {
			return err
		}
	}
	if key == nil {
		return nil
	}
	return visit(partfile.Text(key), payloads)
}

// run reads an extent.
type run struct {
	in     *bufio.Reader
	number int
	record []byte
	key    string
}

func (r *run) next() error {
	head, err := r.in.Peek(4)
	if err != nil {
		return err
	}
	size := 4 + int(binary.LittleEndian.Uint32(head))
	whole := slices.Grow(r.record[:0], size)[:size]
	if _, err := io.ReadFull(r.in, whole); err != nil {
		return err
	}
	r.record = whole
	r.key, _ = split(whole[4:])
	return nil
}

// merge keeps the runs sorted with the next to give last, so that taking it moves nothing.
func (s *Sorter) merge(extents []extent, take func(record []byte) error) error {
	var waiting []*run
	advance := func(r *run) error {
		if err := r.next(); err == io.EOF { //nolint:errorlint // Peek returns it bare
			return nil
		} else if err != nil {
			return err
		}
		at, _ := slices.BinarySearchFunc(waiting, r, func(a, b *run) int {
			return cmp.Or(ids.Compare(b.key, a.key), b.number-a.number)
		})
		waiting = slices.Insert(waiting, at, r)
		return nil
	}
	for i, e := range extents {
		in := bufio.NewReaderSize(io.NewSectionReader(s.file, e.offset, e.size), int(min(e.size, 64<<10)))
		if err := advance(&run{in: in, number: i}); err != nil {
			return err
		}
	}
	for len(waiting) > 0 {
		r := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		if err := take(r.record[4:]); err != nil {
			return err
		}
		if err := advance(r); err != nil {
			return err
		}
	}
	return nil
}
