package column

import (
	"math"

	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
)

// The forms of floats: how the stored whole number gives the value.
const (
	formDouble  = 1 // it is the bits of a float64
	formSingle  = 2 // it is the bits of a float32
	formDecimal = 3 // it is divided by ten to the power of form - formDecimal
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// Floats is float64 values.
type Floats struct {
	stored Ints
	form   uint32

	// The values themselves, where they are stored as a plain array.
	Singles []float32
	Doubles []float64
}

// OpenFloats reads a section.
func OpenFloats(f *partfile.File, name string) (Floats, error) {
	stored, form, err := openInts(f, name)
	if err != nil {
		return Floats{}, err
	}
	out := Floats{stored: stored, form: form}
	switch plain := stored.base == 0 && stored.step == 1; {
	case form < formDouble || int(form) >= formDecimal+len(powersOfTen):
		return out, partfile.Damaged("section %q has floats of the unknown form %d", name, form)
	case plain && form == formSingle && stored.width == 32:
		out.Singles = partfile.View[float32](stored.codes)[:stored.count]
	case plain && form == formDouble && stored.width == 64:
		out.Doubles = partfile.View[float64](stored.codes)[:stored.count]
	}
	return out, nil
}

// Len counts the values.
func (f *Floats) Len() int { return f.stored.count }

// AllOnes reports whether every value is 1.
func (f *Floats) AllOnes() bool { return f.stored.width == 0 && f.At(0) == 1 }

// At returns value i.
func (f *Floats) At(i uint32) float64 {
	n := f.stored.At(i)
	switch f.form {
	case formDouble:
		return math.Float64frombits(uint64(n))
	case formSingle:
		return float64(math.Float32frombits(uint32(n)))
	}
	return float64(n) / powersOfTen[f.form-formDecimal]
}

// Read fills out with the values from one index on.
func (f *Floats) Read(from uint32, out []float64) {
	if f.form < formDecimal {
		for i := range out {
			out[i] = f.At(from + uint32(i))
		}
		return
	}
	stored, scale := f.stored, powersOfTen[f.form-formDecimal]
	for i := range out {
		out[i] = float64(stored.At(from+uint32(i))) / scale
	}
}

func (f *Floats) gather(picks []Pick, out []float64) {
	switch {
	case f.Singles != nil:
		for _, p := range picks {
			out[p.At] = float64(f.Singles[p.Row])
		}
	case f.Doubles != nil:
		for _, p := range picks {
			out[p.At] = f.Doubles[p.Row]
		}
	default:
		f.decode(picks, out)
	}
}

// decode gathers the codes first, in the shortest loop that can wait for them, and then converts them.
func (f *Floats) decode(picks []Pick, out []float64) {
	numbers := partfile.View[int64](partfile.Bytes(out))
	f.stored.gatherCodes(picks, numbers)
	switch base, step := f.stored.base, f.stored.step; f.form {
	case formDouble:
		for _, p := range picks {
			numbers[p.At] = base + step*numbers[p.At]
		}
	case formSingle:
		for _, p := range picks {
			out[p.At] = float64(math.Float32frombits(uint32(base + step*numbers[p.At])))
		}
	default:
		scale := powersOfTen[f.form-formDecimal]
		for _, p := range picks {
			out[p.At] = float64(base+step*numbers[p.At]) / scale
		}
	}
}

// FloatWriter collects float64 values.
type FloatWriter struct {
	// PreferSingles keeps values that are exact in float32 as a plain array, even if decimals would be narrower.
	PreferSingles bool

	words     *spool.Spool
	first     uint64
	varied    bool
	notSingle bool
	decimals  int // that the values so far have needed
}

// NewFloatWriter returns a writer that spools in g.
func NewFloatWriter(g *spool.Group) *FloatWriter { return &FloatWriter{words: g.New()} }

// Add appends a value.
func (f *FloatWriter) Add(x float64) {
	word := math.Float64bits(x)
	if f.words.Len() == 0 {
		f.first = word
	}
	f.varied = f.varied || word != f.first
	f.notSingle = f.notSingle || float64(float32(x)) != x
	for ; f.decimals < len(powersOfTen); f.decimals++ {
		if _, exact := scaled(word, f.decimals); exact {
			break
		}
	}
	appendWord(f.words, word)
}

// scaled returns a value times a power of ten, and whether dividing gives its very bits back.
func scaled(word uint64, decimals int) (int64, bool) {
	x := math.RoundToEven(math.Float64frombits(word) * powersOfTen[decimals])
	if !(math.Abs(x) < 1<<53) {
		return 0, false
	}
	return int64(x), math.Float64bits(float64(int64(x))/powersOfTen[decimals]) == word
}

// decimalLayout reports false if some value is not a short decimal.
func (f *FloatWriter) decimalLayout() (l layout, ok bool) {
	if f.decimals == len(powersOfTen) {
		return l, false
	}
	for chunk := range f.words.Chunks {
		for _, word := range partfile.View[uint64](chunk) {
			n, exact := scaled(word, f.decimals)
			if !exact {
				return l, false
			}
			l.add(n)
		}
	}
	return l, true
}

// Write writes the section.
func (f *FloatWriter) Write(w *partfile.Writer, name string) {
	asDouble := func(word uint64) int64 { return int64(word) }
	if !f.varied {
		pack(w, name, f.words, layout{least: int64(f.first)}, 0, formDouble, asDouble)
		return
	}
	if f.notSingle || !f.PreferSingles {
		if l, ok := f.decimalLayout(); ok && (f.notSingle || l.width() < 32) {
			pack(w, name, f.words, l, l.width(), uint32(formDecimal+f.decimals), func(word uint64) int64 {
				n, _ := scaled(word, f.decimals)
				return n
			})
			return
		}
	}
	if f.notSingle {
		pack(w, name, f.words, layout{}, 64, formDouble, asDouble)
		return
	}
	pack(w, name, f.words, layout{}, 32, formSingle, func(word uint64) int64 {
		return int64(math.Float32bits(float32(math.Float64frombits(word))))
	})
}
