package testbin

import (
	"encoding/json"
	"slices"
)

// Settle waits until each of a cluster's nodes sees just these, all ready with one release.
func Settle(nodes []*Server, release string) {
	type member struct {
		Ready, Unreachable bool
		Release            string
	}
	for _, s := range nodes {
		s.Await(func() bool {
			var status struct {
				Members []member
				Cluster struct{ Troubles []string }
			}
			s.Status(&status)
			return len(status.Members) == len(nodes) && status.Cluster.Troubles == nil &&
				!slices.ContainsFunc(status.Members, func(m member) bool { return m != member{Ready: true, Release: release} })
		})
	}
}

// Status decodes the body of GET /v1/status.
func (s *Server) Status(into any) {
	s.t.Helper()
	_, text := s.Get("/v1/status")
	if err := json.Unmarshal([]byte(text), into); err != nil {
		s.t.Fatalf("%v in the status %s", err, text)
	}
}
