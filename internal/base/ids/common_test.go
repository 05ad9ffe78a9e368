package ids

import (
	"slices"
	"testing"
)

func TestCommonHandlesTravelAsTheyAre(t *testing.T) {
	open := func(common []string, own ...string) (*Space, Common) {
		var d Dictionary
		d.AddAll(common, make([]Handle, len(common)))
		d.MarkCommon()
		d.AddAll(own, make([]Handle, len(own)))
		s, known := new(Space), d.Snapshot()
		s.Reset(known)
		return s, known.Common()
	}
	both := []string{"1", "2", "a-rather-long-id"}
	from, common := open(both, "x", "another-long-id")
	to, theirs := open(both, "another-long-id")
	if common != theirs || common.Count != 3 {
		t.Fatalf("the same ids gave %v and %v", common, theirs)
	}
	for _, other := range [][]string{{"2", "1", "a-rather-long-id"}, {"1", "2", "a-rather-long-ix"}} {
		if _, c := open(other); c == common {
			t.Errorf("%q pass for %q", other, both)
		}
	}

	sent := []string{"x", "2", "unknown", "a-rather-long-id", "another-long-id", "x"}
	var handles []Handle
	for _, id := range sent {
		handles = append(handles, from.Handle(id))
	}
	var p Packed
	from.PackRest(&p, handles, common.Count)
	if damaged := append(slices.Clone(handles), common.Count+4); to.UnpackRest(p, damaged, make([]Handle, 4), common.Count) {
		t.Error("a handle past the packed ids was taken")
	}
	if len(p.Keys) != 4 || !to.UnpackRest(p, handles, make([]Handle, 4), common.Count) {
		t.Fatalf("%d ids were packed, or they were refused", len(p.Keys))
	}
	for i, h := range handles {
		if h != to.Handle(sent[i]) {
			t.Errorf("%s came as %s", sent[i], to.ID(h))
		}
	}
}
