package trie

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestEveryVersionKeepsItsContents(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	tries, models := []Map[int]{{}}, []map[uint32]*int{{}}
	for range 200 {
		from := r.IntN(len(tries))
		editor, model := tries[from].Edit(), maps.Clone(models[from])
		for range r.IntN(20) {
			key, value := r.Uint32()>>r.IntN(32), new(int)
			editor.Set(key, value)
			model[key] = value
		}
		tries, models = append(tries, editor.Map), append(models, model)
	}
	for i, m := range tries {
		if !maps.Equal(maps.Collect(m.All), models[i]) {
			t.Fatalf("version %d differs from its model", i)
		}
		for key := range models[i] {
			var all [2]*int
			m.GetAll([]uint32{key, ^key}, all[:])
			if want := [2]*int{models[i][key], models[i][^key]}; all != want || [2]*int{m.Get(key), m.Get(^key)} != want {
				t.Fatalf("version %d has the wrong value for %d or %d", i, key, ^key)
			}
		}
	}
}
