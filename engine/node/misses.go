package node

import (
	"maps"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/internal/source"
)

// recentRecords is more than the batches that can wait for their replies at once.
const recentRecords = 1 << 14

// misses counts what a table's updates named and the table did not have: columns, and rows to patch.
type misses struct {
	mu       invariants.Mutex
	ignored  source.Ignored
	notFound int64

	// A batch may be applied by the caller of a later one, so its own caller looks here, by its stamp.
	recent, older map[int64]int
}

// add takes the stamp of the record of each patch that found no row, which is 0 from a topic.
func (m *misses) add(ignored source.Ignored, notFound []int64) {
	if len(ignored)+len(notFound) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ignored == nil {
		m.ignored = source.Ignored{}
	}
	for name, times := range ignored {
		m.ignored.Add(name, times)
	}
	if m.recent == nil || len(m.recent) >= recentRecords {
		m.recent, m.older = map[int64]int{}, m.recent
	}
	for _, stamp := range notFound {
		m.recent[stamp]++
	}
	m.notFound += int64(len(notFound))
}

// notFoundIn counts the patches of a recent record that found no row.
func (m *misses) notFoundIn(stamp int64) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recent[stamp] + m.older[stamp]
}

func (m *misses) totals() (ignored map[string]int64, notFound int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.ignored), m.notFound
}
