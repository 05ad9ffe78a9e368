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
	p := from.Pack(sent, make([]uint64, len(sent)))
	got := make([]Handle, len(all))
	if !to.Unpack(p, got) || !slices.Equal(got, want) {
		t.Error("the ids changed on the way")
	}
	if p.Text = p.Text[:len(p.Text)-1]; to.Unpack(p, got) || to.Unpack(Packed{Keys: []uint64{8 << 56}}, got) {
		t.Error("damaged ids were taken")
	}
}

func TestHandlesAreTakenOnlyForIDsInCommon(t *testing.T) {
	space := func(common []string, later ...string) *Space {
		d, s := new(Dictionary), new(Space)
		d.AddAll(common, make([]Handle, len(common)))
		d.MarkCommon()
		d.AddAll(later, make([]Handle, len(later)))
		s.Reset(d.Snapshot())
		return s
	}
	all := []string{"b", "a-rather-long-id", "x", "y", "unknown"}
	from, sent := space(all[:2], "x", "y"), make([]Handle, len(all))
	for i, id := range all {
		sent[i] = from.Handle(id)
	}
	p := from.Pack(sent, make([]uint64, len(sent)))
	for _, to := range []*Space{space(all[:2], "y", "x"), space([]string{all[1], all[0]}), space(nil)} {
		got := make([]Handle, len(all))
		if !to.Unpack(p, got) || !slices.EqualFunc(got, all, func(h Handle, id string) bool { return to.ID(h) == id }) {
			t.Errorf("the handles %v became %v", sent, got)
		}
	}
}
