package soak

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// audit pauses the updates until every node exports just what the model holds. A node reads
// its own shard itself, so this covers each replica. Older states are wrong from then on.
func (s *soak) audit() {
	s.writing.Lock()
	defer s.writing.Unlock()
	for _, table := range tables {
		s.send(table, (*author).fence, true)
	}
	deadline := time.Now().Add(30 * time.Second)
	for _, table := range tables {
		want := s.authors[table].current()
		for i, node := range s.nodes {
			err := s.compare(node, table, want)
			for ; err != nil && time.Now().Before(deadline); err = s.compare(node, table, want) {
				time.Sleep(100 * time.Millisecond)
			}
			if err != nil {
				s.fault(fmt.Errorf("%w, in table %s on node %d", err, table, i))
			}
		}
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	for _, a := range s.authors {
		a.forget()
	}
	s.count("audits", 1)
}

func (s *soak) compare(node *testbin.Server, table string, want map[string]state) error {
	status, text := node.Get("/v1/tables/" + table + "/rows")
	if status != http.StatusOK {
		return fmt.Errorf("%w: an export gave %s", errFailed, text)
	}
	got := map[string]state{}
	for line := range strings.Lines(text) {
		var r row
		if err := json.Unmarshal(inColumn([]byte(line), s.servedColumn, titleColumn), &r); err != nil {
			return fmt.Errorf("%w: %w in %s", errWrong, err, line)
		}
		got[r.ID] = append(got[r.ID], r)
		if want[r.ID] == nil {
			return fmt.Errorf("%w: %s should have no row", errReturned, r.ID)
		}
	}
	byOther := func(a, b row) int { return cmp.Compare(a.Other, b.Other) }
	for key := range want {
		rows := want[key].in(s.editions[s.release()])
		slices.SortFunc(rows, byOther)
		slices.SortFunc(got[key], byOther)
		if !slices.Equal(got[key], rows) {
			return fmt.Errorf("%w: %s has %v, not %v", errLost, key, got[key], rows)
		}
	}
	return nil
}
