package ids

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestIDsSurvivePackingBetweenDictionaries(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var all []string
	var here, there Dictionary
	for range 3000 {
		id := make([]byte, r.IntN(12))
		for i := range id {
			id[i] = "\x00a\xff"[r.IntN(3)]
		}
		all = append(all, string(id))
		for _, d := range []*Dictionary{&here, &there} {
			if r.IntN(3) == 0 {
				d.Add(string(id))
			}
		}
	}
	all = append(all, strings.Repeat("x", MaxBytes))
	var from, to Space
	from.Reset(here.Snapshot())
	to.Reset(there.Snapshot())
	var sent, want []Handle
	for _, id := range all {
		sent, want = append(sent, from.Handle(id)), append(want, to.Handle(id))
	}
	var p Packed
	from.Pack(&p, sent[:1000])
	from.Pack(&p, sent[1000:])
	got := make([]Handle, len(all))
	if !to.Unpack(p, got) || !slices.Equal(got, want) {
		t.Error("the ids changed on the way")
	}
	if p.Text = p.Text[:len(p.Text)-1]; to.Unpack(p, got) || to.Unpack(Packed{Keys: []uint64{8 << 56}}, got) {
		t.Error("damaged ids were taken")
	}
}
