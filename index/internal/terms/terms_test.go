package terms

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
)

func TestRanksLeadBackToTermsOfAnyLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lengths := []int{0, 0, 0, 3, 6, 20, ids.MaxBytes - 2}
	var s Sequence
	var added []string
	for i := range 10 * batchTerms {
		term := strings.Repeat("5", lengths[random.IntN(len(lengths)-i/batchTerms%2)])
		if n := random.IntN(300); n > 0 {
			term += strconv.Itoa(n)
		}
		added = append(added, term)
		s.Add(term)
	}
	sorted, ranks, err := s.Rank()
	want := slices.Compact(slices.Sorted(slices.Values(added)))
	if err != nil || len(sorted.Ends) != len(want) || len(ranks) != len(added) {
		t.Fatalf("%d ranks of %d terms, want %d of %d: %v", len(ranks), len(sorted.Ends), len(added), len(want), err)
	}
	for i, rank := range ranks {
		if got := string(sorted.At(int(rank))); got != added[i] || got != want[rank] {
			t.Fatalf("term %d is %q, but has the rank %d, of %q", i, added[i], rank, got)
		}
	}
}
