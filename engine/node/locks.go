package node

import (
	"slices"
	"sync"

	"github.com/trawl/trawl/engine/internal/invariants"
)

// The order of the package's locks, which package invariants enforces. The rest are leaves.
const (
	rankFirstVector invariants.Rank = iota + 1 // liveTable.firstVector
	rankLoader                                 // loader.mu
	rankFolding                                // liveTable.folding
	rankDictionary                             // compactor.dictionaryMu
	rankSeveral                                // eventLog.several
	rankMarking                                // liveTable.marking
	rankTable                                  // liveTable.mu; several only under rankSeveral
	rankGate                                   // updater.gate
)

// lockSet is locks that are taken one by one and let go together.
type lockSet []sync.Locker

func (s *lockSet) lock(l sync.Locker) {
	l.Lock()
	*s = append(*s, l)
}

func (s *lockSet) lockTables(tables ...*liveTable) {
	for _, t := range tables {
		s.lock(&t.mu)
	}
}

func (s *lockSet) unlock() {
	for _, l := range slices.Backward(*s) {
		l.Unlock()
	}
}
