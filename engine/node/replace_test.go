package node

import (
	"slices"
	"testing"
)

func TestRoundsGiveWayOnlyWhileTheyGainOnTheUpdates(t *testing.T) {
	var b backlog
	var paced []bool
	for _, updates := range []int{90_000, 20_000, 5000, 2500, 2000, 300} {
		paced = append(paced, b.pacing(t.Context(), round{updates: updates}) == t.Context())
	}
	if want := []bool{true, true, true, true, false, false}; !slices.Equal(paced, want) {
		t.Errorf("got %v, want %v", paced, want)
	}
	if new(backlog).pacing(t.Context(), round{updates: fewUpdates}) == t.Context() {
		t.Error("the last round gives way")
	}
}
