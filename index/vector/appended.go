package vector

import (
	"github.com/trawl/trawl/index/internal/ivf"
	"github.com/trawl/trawl/index/internal/quant"
	"github.com/trawl/trawl/index/internal/trie"
	"github.com/trawl/trawl/internal/base/arena"
)

const (
	// strays is the segment of the vectors that fit no list, which every search reads. That of a list is its number + 1.
	strays = 0
	// FetchedAtOnce is the most vectors that a Source is asked for.
	FetchedAtOnce = 32
)

// Appended is the vectors that came after an index was built. Each joins the segment of its nearest list, so a search
// reads as small a share of them as of the index's own rows. The zero value has none. A copy does not see what is added
// to the original.
type Appended struct {
	segments       trie.Map[segment]
	count, longest int
}

// segment never changes after its batch, but its successor may append to its slices.
type segment struct {
	writer   uint64
	numbers  []uint32
	codes    quant.Codes // empty if the index has none
	blocks   ivf.Blocks  // empty for the strays
	coarsest float32     // of the steps of its codes
}

// Source holds appended vectors by their numbers.
type Source interface {
	// Vectors sets out to at most FetchedAtOnce of them, with nil for one that is not to be found.
	Vectors(numbers []uint32, out [][]float32)
}

// Longest returns the most vectors that a segment has held. A search may have to read them all.
func (a *Appended) Longest() int { return a.longest }

// Coded is the list and the product codes that an index has given a vector.
type Coded = ivf.Coded

// CodesAlike reports whether what x has coded holds in another index too, as it does after most folds.
func (x *Index) CodesAlike(other *Index) bool {
	return x.lists != nil && other.lists != nil && x.lists.CodesAlike(other.lists)
}

// Appender adds a batch of vectors, and copies each segment only once. Its Appended must not be copied or searched
// before the last Add.
type Appender struct {
	*Appended
	writer uint64
	memory *arena.Blocks[uint32]
	editor trie.Editor[segment]
	shared trie.Map[segment] // a segment that differs from the one here is the appender's own
}

// Appender starts a batch, whose Coded vectors lie in some memory. Of two copies of a, only one may be added to under
// the same writer.
func (a *Appended) Appender(writer uint64, memory *arena.Blocks[uint32]) *Appender {
	return &Appender{a, writer, memory, a.segments.Edit(), a.segments}
}

// Add appends a vector to those of x, and returns it coded, if x has lists. That spares the work if it is passed again.
// When a segment has to grow, it drops the vectors that current no longer has.
func (a *Appender) Add(x *Index, number uint32, v []float32, coded Coded, current Source) Coded {
	w := searches.Get().(*search)
	defer searches.Put(w)
	key := uint32(strays)
	if x.codes != nil {
		x.codes.Place(v, &w.point)
	}
	if x.lists != nil && coded == nil {
		coded = a.memory.Clone(x.lists.Code(&w.prober, &w.point))
	}
	if coded != nil && coded.Fits() {
		key = coded.List() + 1
	}
	next := a.own(key)
	if next.writer != a.writer || len(next.numbers) == cap(next.numbers) {
		a.count -= len(next.numbers)
		*next = next.regrown(x, a.writer, current)
		a.count += len(next.numbers)
	}
	next.numbers = append(next.numbers, number)
	if x.codes != nil {
		next.codes.Append(&w.point)
		next.noteStep()
	}
	if key != strays {
		next.blocks.Append(x.lists, coded)
	}
	a.count++
	a.longest = max(a.longest, len(next.numbers))
	return coded
}

// own returns a segment that no search sees yet.
func (a *Appender) own(key uint32) *segment {
	g := a.editor.Get(key)
	if g != a.shared.Get(key) {
		return g
	}
	next := new(segment)
	if g != nil {
		*next = *g
		next.blocks = g.blocks.Successor()
	}
	a.editor.Set(key, next)
	a.segments = a.editor.Map
	return next
}

// regrown returns a copy of the current vectors, with room for more.
func (g *segment) regrown(x *Index, writer uint64, current Source) segment {
	var kept []int
	var vectors [FetchedAtOnce][]float32
	for first := 0; first < len(g.numbers); first += FetchedAtOnce {
		numbers := g.numbers[first:min(len(g.numbers), first+FetchedAtOnce)]
		current.Vectors(numbers, vectors[:len(numbers)])
		for i := range numbers {
			if vectors[i] != nil {
				kept = append(kept, first+i)
			}
		}
	}
	room := 4 + len(kept) + len(kept)/2
	next := segment{writer: writer, numbers: make([]uint32, 0, room)}
	if x.codes != nil {
		next.codes = quant.WithRoom(x.codes.Space, room)
	}
	if g.blocks.Bytes() > 0 {
		next.blocks = g.blocks.Only(x.lists, kept)
	}
	for _, i := range kept {
		next.numbers = append(next.numbers, g.numbers[i])
		if x.codes != nil {
			next.codes.AppendRow(&g.codes, i)
			next.noteStep()
		}
	}
	return next
}

func (g *segment) noteStep() { g.coarsest = max(g.coarsest, g.codes.Step(uint32(g.codes.Len()-1))) }
