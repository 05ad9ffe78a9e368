package index

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// PartIDs is the ids of a part, for a Numberer. The caller closes it.
type PartIDs struct {
	file         *partfile.File
	keys, values idList
}

// idList is so many ids, which lie in mapped files.
type idList struct {
	count int
	at    func(uint32) string
}

// Close unmaps the file that it was opened from.
func (p *PartIDs) Close() { p.file.Close() }

// OpenPartIDs reads the ids from a part itself.
func OpenPartIDs(ctx context.Context, file table.Part) (_ *PartIDs, err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	stored, err := part.OpenIDs(ctx, file)
	if err != nil {
		return nil, err
	}
	p := &PartIDs{file: stored.File, keys: idList{stored.Keys.Len(), stored.Keys.At}}
	if stored.Values != nil {
		p.values = idList{stored.Values.Terms(), stored.Values.Term}
	}
	return p, nil
}

// NumberedIDs is the ids of an earlier numbering, by number. They spare reading the parts that it had, which are many
// times larger. The zero value has none.
type NumberedIDs struct {
	files []idsFile
	ends  []int64 // of each file's numbers
	count int64
}

// Add takes the next file of ids, whose Rows count them.
func (n *NumberedIDs) Add(ctx context.Context, file table.Part) (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	f, err := openIDs(ctx, file)
	if err == nil {
		n.count += file.Rows
		n.files, n.ends = append(n.files, f), append(n.ends, n.count)
	}
	return err
}

// Close unmaps the files.
func (n *NumberedIDs) Close() {
	for _, f := range n.files {
		f.Close()
	}
}

var errUnnumbered = errors.New("some of the part's ids have no number")

// OpenPartIDs reads the ids of a part through its file of numbers. It fails unless each has a number that n knows.
func (n *NumberedIDs) OpenPartIDs(ctx context.Context, numbers table.Part) (_ *PartIDs, err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	f, err := openNumbers(ctx, numbers)
	if err != nil {
		return nil, err
	}
	if !n.knows(&f.keys) || !n.knows(&f.values) {
		f.Close()
		return nil, errUnnumbered
	}
	return &PartIDs{f.File, n.list(&f.keys), n.list(&f.values)}, nil
}

func (n *NumberedIDs) knows(numbers *column.Ints) bool {
	for i := range uint32(numbers.Len()) {
		if number := numbers.At(i); number < 0 || number >= n.count {
			return false
		}
	}
	return true
}

func (n *NumberedIDs) list(numbers *column.Ints) idList {
	return idList{numbers.Len(), func(i uint32) string {
		number := numbers.At(i)
		file, _ := slices.BinarySearch(n.ends, number+1)
		all := &n.files[file].ids
		return all.Term(uint32(number - n.ends[file] + int64(all.Terms())))
	}}
}
