package store

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Summary is a release in a line.
type Summary struct {
	Release Number    `json:"release"`
	Current bool      `json:"current"`
	Created time.Time `json:"created,omitzero"`
	Cause   string    `json:"cause"`
	Tables  int       `json:"tables"`
	DAGs    int       `json:"dags"`
	Models  int       `json:"models"`
	Bytes   int64     `json:"bytes"`
	Changes []string  `json:"changes,omitempty"` // from the release before, if the store still has it
	Error   string    `json:"error,omitempty"`   // why its manifest cannot be read
}

// Summaries describes every release, newest first.
func (s *Store) Summaries(ctx context.Context) ([]Summary, error) {
	numbers, err := s.Releases(ctx)
	summaries, before := make([]Summary, len(numbers)), &Manifest{}
	for i, n := range numbers {
		r := &summaries[i]
		r.Release, r.Current = Number(n), i == len(numbers)-1
		m, err := s.Read(ctx, n)
		if err != nil {
			r.Error = err.Error()
			continue
		}
		r.Created = m.Created
		r.Cause = m.Cause
		r.Tables = len(m.Tables)
		r.DAGs = len(m.DAGs)
		r.Models = len(m.Models)
		for _, object := range m.Objects() {
			r.Bytes += object.Bytes
		}
		if before.Release == n-1 {
			r.Changes = m.Changes(before)
		}
		before = m
	}
	slices.Reverse(summaries)
	return summaries, cmp.Or(err, ctx.Err())
}
