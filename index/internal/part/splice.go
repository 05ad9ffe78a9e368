package part

import (
	"fmt"

	"github.com/trawl/trawl/index/internal/column"
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/table"
)

// ListSplicer makes a part's lists of runs of the old part's entries, which it copies, and of new entries, which it holds
// in memory. It drops what ttl and keep do.
type ListSplicer struct {
	column.Splice
	w       *Writer
	expires bool // some of the old entries do

	values column.AddedStrings
	scores []float64
	fields []*column.Splicer
}

// SpliceLists returns what stands for every Add of a kvv part, whose old one has entries. EndKey ends each list.
func (w *Writer) SpliceLists() *ListSplicer {
	w.spliced = &ListSplicer{w: w, expires: w.options.Old.HasExpired(w.options.Expiry)}
	for _, c := range w.options.Old.Columns {
		w.spliced.fields = append(w.spliced.fields, column.NewSplicer(w.spools, c))
	}
	return w.spliced
}

// KeepEntries adds some entries of the old part to the list at hand. Each comes after all that were kept before.
func (s *ListSplicer) KeepEntries(from, count uint32) {
	end, expiry := from+count, &s.w.options.Expiry
	for i := from; s.expires && i < end; i++ {
		if expiry.Passed(s.w.options.Old.Columns[expiry.Field].At(nil, i)) {
			s.keepLive(from, i-from)
			s.w.expired++
			from = i + 1
		}
	}
	s.keepLive(from, end-from)
}

func (s *ListSplicer) keepLive(from, count uint32) {
	count = s.take(count)
	s.Keep(from, count)
	for _, field := range s.fields {
		field.Keep(from, count)
	}
}

// take counts so many entries, or as many as the list has room for.
func (s *ListSplicer) take(count uint32) uint32 {
	w := s.w
	if w.Keep > 0 {
		count = uint32(min(int(count), w.Keep-w.kept))
	}
	w.kept += int(count)
	w.info.Entries += int64(count)
	w.body.(*listsWriter).entries = w.info.Entries
	return count
}

// AddEntry adds a new one to the list at hand, and reports whether it stays.
func (s *ListSplicer) AddEntry(entry *table.Row) bool {
	if s.w.options.Expiry.Drops(entry) {
		s.w.expired++
		return false
	}
	if s.take(1) == 0 {
		return false
	}
	s.Add()
	s.values.Add(entry.Value)
	s.scores = append(s.scores, entry.Score)
	for i, field := range s.fields {
		field.Add(entry.Fields[i])
	}
	return true
}

// write writes all sections but the tombstones.
func (s *ListSplicer) write(file *partfile.Writer, _ *description) error {
	w, old := s.w, s.w.options.Old.Lists()
	w.writeKeys(file)
	w.body.(*listsWriter).starts.Write(file, listsSection)
	to := column.Splicing{Splice: &s.Splice, File: file, Spools: w.spools}
	if err := to.WriteStrings(w.ctx, valuesSection, &old.Values, &s.values, mostValueTerms); err != nil {
		return err
	}
	if err := to.WriteFloats(w.ctx, scoresSection, &old.Scores, s.scores, true); err != nil {
		return err
	}
	for i, f := range w.Fields {
		if err := s.fields[i].Write(w.ctx, to, fieldSection(f)); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	return nil
}
