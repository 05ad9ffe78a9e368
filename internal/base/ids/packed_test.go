package ids

import (
	"math/rand/v2"
	"slices"
	"strconv"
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
	p := from.Pack(nil, sent)
	got := make([]Handle, len(all))
	if !to.Unpack(nil, p, got) || !slices.Equal(got, want) {
		t.Error("the ids changed on the way")
	}
	if p.Text = p.Text[:len(p.Text)-1]; to.Unpack(nil, p, got) || to.Unpack(nil, Packed{Keys: []uint64{8 << 56}}, got) {
		t.Error("damaged ids were taken")
	}
}

func TestNumbersStandForTheSameIDsWhateverTheirHandles(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 2))
		draw := func(n int) (some []string) {
			for range n {
				some = append(some, strings.Repeat("long", r.IntN(3))+strconv.Itoa(r.IntN(1000)))
			}
			return some
		}
		numbered := draw(2000)
		open := func(digest uint64, earlier []string, moved bool) *Space {
			d, n, handles := new(Dictionary), &Numbering{Digest: digest}, make([]Handle, len(numbered))
			d.Reserve(r.IntN(3) * r.IntN(3000))
			d.AddAll(earlier, make([]Handle, len(earlier)))
			d.AddAll(numbered, handles)
			n.Add(handles)
			if old := d.Snapshot(); moved {
				d = new(Dictionary)
				n, _ = n.Move(&old, d, func() error { return nil })
			}
			if (earlier == nil || moved) && n.handles != nil {
				t.Error("the first ids of a dictionary need a translation")
			}
			d.AddAll(draw(100), handles)
			s := new(Space)
			s.Reset(d.Snapshot().Numbered(n))
			return s
		}
		spaces := []*Space{
			open(1, nil, false), open(1, draw(500), false), open(1, draw(500), true),
			open(1, slices.Concat(numbered[:r.IntN(2000)], draw(9)), false),
		}
		from, to, sent := spaces[r.IntN(len(spaces))], spaces[r.IntN(len(spaces))], draw(1+r.IntN(600))
		for i := range sent[:r.IntN(len(sent))] {
			sent[i] = numbered[r.IntN(len(numbered))]
		}
		handles, unnumbered := make([]Handle, len(sent)), 0
		for i, id := range sent {
			handles[i] = from.Handle(id)
			if !slices.Contains(numbered, id) {
				unnumbered++
			}
		}
		p, spelled := from.PackNumbered(nil, handles), 2*unnumbered > len(sent)
		if spelled { // as numbers would only add to them
			unnumbered = len(sent)
		}
		same := func(h Handle, id string) bool { return h == to.Handle(id) }
		if len(p.Keys) != unnumbered || !to.Unpack(nil, p, handles) || !slices.EqualFunc(handles, sent, same) {
			t.Fatalf("seed %d: %d ids were spelled out in place of %d, or some changed", seed, len(p.Keys), unnumbered)
		}
		if spelled {
			continue
		}
		if open(2, nil, false).Unpack(nil, p, handles) || new(Space).Unpack(nil, p, handles) {
			t.Fatalf("seed %d: the numbers of another numbering were taken", seed)
		}
		if p.Numbers[0] = uint32(to.known.numbering.Len() + len(p.Keys)); to.Unpack(nil, p, handles) {
			t.Fatalf("seed %d: a number past the keys was taken", seed)
		}
	}
}
