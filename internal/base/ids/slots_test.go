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
