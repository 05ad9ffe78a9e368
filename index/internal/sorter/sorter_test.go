package sorter

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
)

func TestKeysComeInOrderWithTheirPayloadsAsTheyArrived(t *testing.T) {
	for _, budget := range []int{1 << 10, 200 << 10, 1 << 30} {
		r, s := rand.New(rand.NewPCG(1, uint64(budget))), New(t.TempDir(), 1, budget, 2)
		defer s.Close()
		model := map[string][]byte{}
		for i := range 30_000 {
			key := strings.Repeat("\xff", []int{0, 5, 12, 13, 14, 250}[r.IntN(6)]) + strconv.FormatInt(r.Int64N(1<<r.IntN(12)), 36)
			payload := strconv.AppendInt(nil, int64(i), 10)
			if model[key] = append(model[key], payload...); s.Add(0, key, payload) != nil {
				t.Fatal("cannot add")
			}
		}
		if err := s.Seal(); err != nil {
			t.Fatal(err)
		}
		var keys []string
		err := s.Each(0, func(key string, payloads []byte) error {
			if keys = append(keys, strings.Clone(key)); !slices.Equal(payloads, model[key]) {
				t.Fatalf("budget %d: key %q has %s, want %s", budget, key, payloads, model[key])
			}
			return nil
		})
		if err != nil || !slices.Equal(keys, slices.SortedFunc(maps.Keys(model), ids.Compare)) {
			t.Errorf("budget %d: the keys are missing or out of order (%v)", budget, err)
		}
	}
}

// BenchmarkLog sorts rows whose keys come scattered, through three runs.
func BenchmarkLog(b *testing.B) {
	const rows, users, parts = 1_500_000, 70_000, 2
	payload := make([]byte, 14)
	for b.Loop() {
		s := New(b.TempDir(), parts, 24<<20, 1)
		for i := range rows {
			user := i * 7919 % users
			_ = s.Add(user%parts, strconv.Itoa(user), payload) // Seal would fail too
		}
		if err := s.Seal(); err != nil {
			b.Fatal(err)
		}
		for part := range parts {
			if err := s.Each(part, func(string, []byte) error { return nil }); err != nil {
				b.Fatal(err)
			}
		}
		s.Close()
	}
}
