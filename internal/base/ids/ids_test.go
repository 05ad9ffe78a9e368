package ids

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func randomID(r *rand.Rand) string {
	return strings.Repeat("\xff0", r.IntN(3)*r.IntN(128)) + strconv.Itoa(r.IntN(1<<r.IntN(30)))
}

func TestSpaceGivesOneHandleToAnIDAndOrdersByID(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var dictionary Dictionary
	for range 2000 {
		dictionary.Add(randomID(r))
	}
	var space Space
	space.Reset(dictionary.Snapshot())

	// A writer goes on adding; the request must not notice.
	var writer sync.WaitGroup
	writer.Go(func() {
		for r, i := rand.New(rand.NewPCG(2, 2)), 0; i < 20_000; i++ {
			dictionary.Add(randomID(r))
		}
	})
	defer writer.Wait()
	handles := map[string]Handle{}
	for range 20_000 {
		a, b := randomID(r), randomID(r)
		x, y := space.Handle(a), space.Handle(b)
		if before, seen := handles[a]; seen && before != x || space.ID(x) != a || space.Compare(x, y) != Compare(a, b) {
			t.Fatalf("%q and %q: handles %d (before, %d) and %d, order %d", a, b, x, before, y, space.Compare(x, y))
		}
		handles[a] = x
	}
}

func TestShorterIDsComeFirst(t *testing.T) {
	ordered := []string{"2", "b", "10", "8A", "8a", "007"}
	for i := 1; i < len(ordered); i++ {
		if Compare(ordered[i-1], ordered[i]) >= 0 {
			t.Errorf("%s does not come before %s", ordered[i-1], ordered[i])
		}
	}
}
