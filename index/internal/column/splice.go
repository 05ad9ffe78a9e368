package column

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/pace"
)

// Splice says how a column is made of runs of an older one's values, in their order, and of new values among them.
// The runs are copied as they are encoded, unless a new value does not fit that encoding.
type Splice struct {
	Pieces []Piece
	count  int
}

// Piece is a run of old values, and how many new ones follow it.
type Piece struct{ From, Count, Added uint32 }

// Keep appends a run.
func (s *Splice) Keep(from, count uint32) {
	s.count += int(count)
	if last := len(s.Pieces) - 1; last >= 0 && s.Pieces[last].Added == 0 && s.Pieces[last].From+s.Pieces[last].Count == from {
		s.Pieces[last].Count += count
	} else if count > 0 {
		s.Pieces = append(s.Pieces, Piece{From: from, Count: count})
	}
}

// Add appends the next new value.
func (s *Splice) Add() {
	if s.count++; len(s.Pieces) == 0 {
		s.Pieces = append(s.Pieces, Piece{})
	}
	s.Pieces[len(s.Pieces)-1].Added++
}

// pacedValues is how many values are handled between looks at the context.
const pacedValues = 1 << 16

// each visits the runs in blocks, and the new values by their own numbers.
func (s *Splice) each(ctx context.Context, kept, added func(from, count uint32)) error {
	var next, unpaced uint32
	visit := func(use func(from, count uint32), from, count uint32) error {
		for end := from + count; from < end; from += blockValues {
			n := min(end-from, blockValues)
			use(from, n)
			if unpaced += n; unpaced >= pacedValues {
				if err := pace.Step(ctx); err != nil {
					return err
				}
				unpaced = 0
			}
		}
		return nil
	}
	for _, p := range s.Pieces {
		if err := cmp.Or(visit(kept, p.From, p.Count), visit(added, next, p.Added)); err != nil {
			return err
		}
		next += p.Added
	}
	return nil
}

// Splicing is where the sections of spliced columns go.
type Splicing struct {
	*Splice
	File   *partfile.Writer
	Spools *spool.Group
}

// lacksCode reports whether a number is beyond the base, step and width.
func (n *Ints) lacksCode(number int64) bool {
	distance, step := uint64(number-n.base), uint64(n.step)
	if step == 1 {
		return distance > n.mask || number < n.base && n.width < 64
	}
	return step == 0 || number < n.base || distance%step != 0 || distance/step > n.mask
}

func (s Splicing) writeInts(ctx context.Context, name string, old *Ints, form uint32, added []int64) error {
	if old.step != 0 && !slices.ContainsFunc(added, old.lacksCode) {
		p := newPacker(s.File, name, s.count, layout{least: old.base, step: uint64(old.step)}, int(old.width), form)
		defer p.end()
		return s.each(ctx,
			func(from, count uint32) { p.copy(old, from, count) },
			func(from, count uint32) { p.add(added[from:][:count]) })
	}
	var buffer [blockValues]int64
	all := func(use func([]int64)) error {
		return s.each(ctx,
			func(from, count uint32) { use(old.read(from, count, &buffer)) },
			func(from, count uint32) { use(added[from:][:count]) })
	}
	var l layout
	err := all(func(numbers []int64) {
		for _, n := range numbers {
			l.add(n)
		}
	})
	if err != nil {
		return err
	}
	p := newPacker(s.File, name, s.count, l, l.width(), form)
	defer p.end()
	return all(p.add)
}

// numberOf returns what stands for a value in the form of f, and whether anything does.
func (f *Floats) numberOf(x float64) (int64, bool) {
	word := math.Float64bits(x)
	switch f.form {
	case formDouble:
		return int64(word), f.Doubles != nil || !f.stored.lacksCode(int64(word))
	case formSingle:
		return int64(math.Float32bits(float32(x))), f.Singles != nil && float64(float32(x)) == x
	}
	return scaled(word, int(f.form-formDecimal))
}

// WriteFloats writes a section. preferSingles is that of a FloatWriter.
func (s Splicing) WriteFloats(ctx context.Context, name string, old *Floats, added []float64, preferSingles bool) error {
	numbers, fits := make([]int64, len(added)), true
	for i := 0; i < len(added) && fits; i++ {
		numbers[i], fits = old.numberOf(added[i])
	}
	if fits {
		return s.writeInts(ctx, name, &old.stored, old.form, numbers)
	}
	w := NewFloatWriter(s.Spools)
	w.PreferSingles = preferSingles
	err := s.each(ctx, func(from, count uint32) {
		for i := range count {
			w.Add(old.At(from + i))
		}
	}, func(from, count uint32) {
		for _, x := range added[from:][:count] {
			w.Add(x)
		}
	})
	if err == nil {
		w.Write(s.File, name)
	}
	return err
}
