package index

import (
	"context"
	"fmt"
	"sort"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/table"
)

// Numbers spares a memory table the lookup of each id that its release has numbered.
type Numbers struct {
	Files  map[string]table.Part // of numbers, each with its Path, by the checksum of its part
	Loaded *ids.Numbering        // in the table's dictionary
	Ranges []NumberRange         // of the release's numbers that Loaded has, in order
}

// NumberRange says where a node has loaded so many numbers of its release, from one on.
type NumberRange struct{ First, Count, LoadedAt uint32 }

// rangeOf returns an empty one for a number that has not been loaded.
func (n *Numbers) rangeOf(number int64) NumberRange {
	i := sort.Search(len(n.Ranges), func(i int) bool { return int64(n.Ranges[i].First+n.Ranges[i].Count) > number })
	if i == len(n.Ranges) || number < int64(n.Ranges[i].First) {
		return NumberRange{}
	}
	return n.Ranges[i]
}

// numberedParts is the numbers of a base's parts, while it is warmed. A nil one has none.
type numberedParts struct {
	*Numbers
	files []*numbersFile // by index of part; nil for one that has none
}

func (f *files) openNumbers(ctx context.Context, n *Numbers) (*numberedParts, error) {
	if n == nil || f.disk {
		return nil, nil
	}
	numbered := &numberedParts{Numbers: n, files: make([]*numbersFile, len(f.parts))}
	for i, p := range f.parts {
		file, has := n.Files[p.Info.Checksum]
		if !has {
			continue
		}
		opened, err := openNumbers(ctx, file)
		if err == nil {
			numbered.files[i] = opened
			if opened.keys.Len() != p.Rows || f.schema.ManyPerKey && opened.values.Len() != p.Lists().Values.Terms() {
				err = fmt.Errorf("%s: %w", file.Path, partfile.Damaged("it does not have a number for each id of its part"))
			}
		}
		if err != nil {
			numbered.close()
			return nil, err
		}
	}
	return numbered, nil
}

func (n *numberedParts) close() {
	for i := 0; n != nil && i < len(n.files); i++ {
		if n.files[i] != nil {
			n.files[i].Close()
		}
	}
}

func (n *numberedParts) of(p *heldPart) *numbersFile {
	if n == nil {
		return nil
	}
	return n.files[p.index]
}

// translate sets out to the handles of some numbers from one on, or to noHandle, and reports whether all have one.
func (n *numberedParts) translate(numbers *column.Ints, from int, out []ids.Handle) bool {
	all, last := true, NumberRange{}
	for i := range out {
		number := numbers.At(uint32(from + i))
		if uint64(number-int64(last.First)) >= uint64(last.Count) {
			last = n.rangeOf(number)
		}
		if last.Count == 0 {
			out[i], all = noHandle, false
		} else {
			out[i] = n.Loaded.Handle(last.LoadedAt + uint32(number) - last.First)
		}
	}
	return all
}

// numberKeys gives the keys their handles by number. It reports false if any has none, as new handles must come in the
// order of all the parts' keys.
func (b *base) numberKeys(ctx context.Context) (bool, error) {
	for _, p := range b.parts {
		file, handles := b.numbered.of(p), b.handlesOf(p)
		for at := 0; at < p.Rows; at += copyBatch {
			if file == nil || !b.numbered.translate(&file.keys, at, handles[at:min(p.Rows, at+copyBatch)]) {
				return false, nil
			}
			if err := pace.Step(ctx); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// numberValues gives the terms of a part's values their handles, and looks up those that have none by number.
func (b *base) numberValues(ctx context.Context, p *heldPart, out []ids.Handle) error {
	file, terms := b.numbered.of(p), &p.Lists().Values
	if file == nil {
		return b.internTerms(ctx, terms, out)
	}
	missing, found := make([]string, 0, internBatch), make([]ids.Handle, internBatch)
	for at := 0; at < len(out); at += internBatch {
		if some := out[at:min(len(out), at+internBatch)]; !b.numbered.translate(&file.values, at, some) {
			missing = missing[:0]
			for i, h := range some {
				if h == noHandle {
					missing = append(missing, terms.Term(uint32(at+i)))
				}
			}
			b.dictionary.AddAll(missing, found)
			for i, next := 0, 0; next < len(missing); i++ {
				if some[i] == noHandle {
					some[i], next = found[next], next+1
				}
			}
		}
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	return nil
}
