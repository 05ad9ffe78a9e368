package ids

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The dictionary ends just short of growing, where many ids lie far from their home slots.
func TestAFullDictionaryAgreesWithAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var dictionary Dictionary
	model, all := map[string]Handle{}, []string{"", "\x00", "\x00\x00", "\x00\x00\x00\x00\x00\x00\x00\x00"}
	for _, id := range all {
		model[id] = dictionary.Add(id)
	}
	for len(model) < 1<<18*2/3 {
		id := randomID(r)
		want, known := model[id]
		if !known {
			want, all = Handle(len(model)), append(all, id)
		}
		if model[id] = dictionary.Add(id); model[id] != want {
			t.Fatalf("%q got handle %d, not %d", id, model[id], want)
		}
	}
	handles := make([]Handle, len(all))
	dictionary.AddAll(all, handles)
	if wrong := slices.IndexFunc(all, func(id string) bool { return handles[model[id]] != model[id] }); wrong >= 0 {
		t.Fatalf("AddAll gave %q handle %d", all[wrong], handles[wrong])
	}
	snapshot := dictionary.Snapshot()
	for range 100_000 {
		id := randomID(r)
		want, known := model[id]
		if got, found := snapshot.Find(id); found != known || got != want {
			t.Fatalf("Find(%q) = %d, %v; want %d, %v", id, got, found, want, known)
		}
	}
}

// A table's next build has most of the ids of the last, in the same order.
func TestAddAllAgreesWithAdd(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	var batched, single Dictionary
	var last []string
	for round := range 40 {
		var next []string
		for _, id := range last {
			for r.IntN(2<<(round%8)) == 0 {
				next = append(next, randomID(r))
			}
			if r.IntN(2<<(round%8)) > 0 {
				next = append(next, id)
			}
		}
		for range 50 {
			next = append(next, randomID(r))
		}
		handles := make([]Handle, len(next))
		batched.AddAll(next, handles)
		for i, id := range next {
			if want := single.Add(id); handles[i] != want {
				t.Fatalf("round %d: %q got handle %d, not %d", round, id, handles[i], want)
			}
		}
		last = next
	}
}
