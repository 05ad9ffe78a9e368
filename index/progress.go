package index

import "github.com/trawl/trawl/internal/base/ids"

// Progress is how far a kv memory table has come, for one who follows its changes. A fold starts a new lineage.
type Progress struct {
	Lineage uint64 // unique in the process
	Changes int
}

// Progress returns that of the snapshot.
func (s *Snapshot) Progress() Progress { return Progress{s.lineage.serial, len(s.log)} }

// AppendChanged appends the key of each change of the snapshot's lineage after the first so many.
func (s *Snapshot) AppendChanged(keys []ids.Handle, after int) []ids.Handle {
	for _, c := range s.log[min(after, len(s.log)):] {
		keys = append(keys, c.Handle)
	}
	return keys
}
