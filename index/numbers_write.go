package index

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/index/internal/spool"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/table"
)

// Numberer numbers the ids of a release's tables, one table after another. The numbers depend on nothing but those
// tables' ids and their order.
type Numberer struct {
	Dir     string // takes the files
	MostIDs int    // once it has numbered so many, it takes no new ones

	dictionary ids.Dictionary // whose handles are the numbers
	ends       []ids.Handle   // of each table's numbers
	files      int
}

// NumberedTable is the files of one table in a numbering.
type NumberedTable struct {
	IDs     table.Part   // its Rows count them; zero if the table has no new id
	Numbers []table.Part // by part

	// Lists has, by the index of a table so far, the most of its ids that one part's lists name. It is nil if they name none.
	Lists map[int]int
}

func (t *NumberedTable) noteListed(byOnePart []int) {
	for i, count := range byOnePart {
		if count > t.Lists[i] {
			if t.Lists == nil {
				t.Lists = map[int]int{}
			}
			t.Lists[i] = count
		}
	}
}

// Keep takes the next table as an earlier numbering has it, in which the same ids came before.
func (n *Numberer) Keep(ctx context.Context, file table.Part) error {
	if file.Rows > 0 {
		n.dictionary.Reserve(int(file.Rows))
		if err := LoadIDs(ctx, file, n.dictionary.AddDistinct, new(ids.Numbering)); err != nil {
			return err
		}
	}
	n.ends = append(n.ends, n.next())
	return nil
}

func (n *Numberer) next() ids.Handle {
	known := n.dictionary.Snapshot()
	return ids.Handle(known.Len())
}

// Add numbers the next table. Its new keys come first, in the order of ids, and then its new values.
func (n *Numberer) Add(ctx context.Context, parts []*PartIDs) (t NumberedTable, err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	first := n.next()
	if err := n.addKeys(ctx, parts); err != nil {
		return t, err
	}
	for _, p := range parts {
		listed := make([]int, len(n.ends)+1)
		file, err := n.write(func(w *partfile.Writer, spools *spool.Group) error {
			if err := n.writeNumbers(ctx, w, spools, keyNumbersSection, p.keys, nil); err != nil {
				return err
			}
			return n.writeNumbers(ctx, w, spools, valueNumbersSection, p.values, listed)
		})
		if err != nil {
			return t, err
		}
		t.Numbers = append(t.Numbers, file)
		t.noteListed(listed)
	}
	n.ends = append(n.ends, n.next())
	t.IDs, err = n.writeIDs(first)
	return t, err
}

// addKeys merges those of the parts.
func (n *Numberer) addKeys(ctx context.Context, parts []*PartIDs) error {
	type head struct {
		key  string
		keys *idList
		row  int
	}
	var heads []head // the last key first
	push := func(keys *idList, row int) {
		if row < keys.count {
			next := head{keys.at(uint32(row)), keys, row}
			at, _ := slices.BinarySearchFunc(heads, next, func(a, b head) int { return ids.Compare(b.key, a.key) })
			heads = slices.Insert(heads, at, next)
		}
	}
	rows := 0
	for _, p := range parts {
		push(&p.keys, 0)
		rows += p.keys.count
	}
	n.dictionary.Reserve(min(rows, n.MostIDs))
	batch, numbers := make([]string, 0, internBatch), make([]ids.Handle, internBatch)
	for len(heads) > 0 {
		for batch = batch[:0]; len(heads) > 0 && len(batch) < internBatch; {
			least := heads[len(heads)-1]
			batch, heads = append(batch, least.key), heads[:len(heads)-1]
			push(least.keys, least.row+1)
		}
		n.number(batch, numbers)
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// number gives noHandle for a new id that there is no room for.
func (n *Numberer) number(all []string, numbers []ids.Handle) {
	if int(n.next())+len(all) <= n.MostIDs {
		n.dictionary.AddAll(all, numbers)
		return
	}
	known := n.dictionary.Snapshot()
	for i, id := range all {
		var found bool
		switch numbers[i], found = known.Find(id); {
		case found:
		case known.Len() < n.MostIDs:
			numbers[i] = n.dictionary.Add(id)
			known = n.dictionary.Snapshot()
		default:
			numbers[i] = noHandle
		}
	}
}

// writeNumbers writes a section. Unless listed is nil, it counts there how many of the ids each table was first to have.
func (n *Numberer) writeNumbers(
	ctx context.Context, w *partfile.Writer, spools *spool.Group, section string, from idList, listed []int,
) error {
	out := column.NewIntWriter(spools)
	batch, numbers := make([]string, internBatch), make([]ids.Handle, internBatch)
	for at := 0; at < from.count; at += internBatch {
		batch = batch[:min(internBatch, from.count-at)]
		for i := range batch {
			batch[i] = from.at(uint32(at + i))
		}
		n.number(batch, numbers)
		for _, number := range numbers[:len(batch)] {
			if number == noHandle {
				out.Add(noNumber)
				continue
			}
			out.Add(int64(number))
			if listed != nil {
				owner, _ := slices.BinarySearch(n.ends, number+1)
				listed[owner]++
			}
		}
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	out.Write(w, section)
	return nil
}

// writeIDs writes those from a number on.
func (n *Numberer) writeIDs(first ids.Handle) (table.Part, error) {
	known, end := n.dictionary.Snapshot(), n.next()
	if first == end {
		return table.Part{}, nil
	}
	file, err := n.write(func(w *partfile.Writer, spools *spool.Group) error {
		out := column.NewStringWriter(spools, 0)
		for number := first; number < end; number++ {
			out.Add(known.ID(number))
		}
		out.Write(w, idsSection)
		return nil
	})
	file.Rows = int64(end - first)
	return file, err
}

func (n *Numberer) write(sections func(*partfile.Writer, *spool.Group) error) (file table.Part, err error) {
	n.files++
	file.Path = filepath.Join(n.Dir, fmt.Sprintf("numbering-%d.trawl", n.files))
	w, err := partfile.Create(file.Path)
	if err != nil {
		return file, err
	}
	defer w.Discard()
	spools := &spool.Group{Dir: n.Dir}
	defer spools.Close()
	if err := sections(w, spools); err != nil {
		return file, err
	}
	if err := spools.Err(); err != nil {
		return file, err
	}
	file.Bytes, file.Checksum, err = w.Finish(struct{}{})
	return file, err
}
