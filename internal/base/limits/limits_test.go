package limits

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyStalledTransfersLoseTheirRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := newRoom("tests", 3)
		var stalled *Hold
		stalled = room.Hold(func() { go stalled.Release() })
		slow := room.Hold(func() { t.Error("a transfer that moves was cut off") })
		whole := room.Hold(func() { t.Error("a message that has arrived was cut off") })
		for _, h := range []*Hold{stalled, slow, whole} {
			if err := h.Take(t.Context(), 1); err != nil {
				t.Fatal(err)
			}
			h.Moving()
		}
		whole.Arrived()
		go func() {
			for t.Context().Err() == nil {
				slow.Moving()
				select {
				case <-time.After(stallTime / 3):
				case <-t.Context().Done():
				}
			}
		}()
		if err := room.Hold(nil).Take(t.Context(), 1); err != nil {
			t.Errorf("in place of the stalled one: %v", err)
		}
		if err := room.Hold(nil).Take(t.Context(), 1); !errors.Is(err, room.full) {
			t.Errorf("with no room to be had: %v", err)
		}
	})
}

func TestRequestsInProgressAreShedByShare(t *testing.T) {
	var p InProgress
	enter := func(dag string) (n int) {
		for p.Enter(dag, 100, map[string]Share{Inline: {Weight: 2}}) {
			n++
		}
		return n
	}
	if heavy, light, inline := enter("heavy"), enter("light"), enter(""); heavy != 100 || light != 50 || inline != 50 {
		t.Errorf("%d, %d and %d entered", heavy, light, inline)
	}
	for range 50 {
		p.Leave("light")
	}
	if _, kept := p.byDAG["light"]; kept || enter("heavy") > 0 {
		t.Errorf("after one DAG left: %v", p.byDAG)
	}
}
