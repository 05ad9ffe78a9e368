package client

import (
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestTheAddressesCanBeReplaced(t *testing.T) {
	p := NewPool(Credentials{})
	defer p.Close()
	if _, err := p.pick(""); err == nil {
		t.Error("an empty pool gave a node")
	}
	stays, goes := testbin.FreeAddress(t), testbin.FreeAddress(t)
	if err := p.SetAddresses([]string{stays}); err != nil {
		t.Fatal(err)
	}
	first, _ := p.pick("")
	for _, addresses := range [][]string{{goes, stays}, {stays, stays}} {
		if err := p.SetAddresses(addresses); err != nil {
			t.Fatal(err)
		}
	}
	kept, _ := p.pick("")
	if other, _ := p.pick("", kept); kept != first || other != nil || len(p.leaving) != 1 {
		t.Errorf("the pool has %v and %v, and %d are leaving", kept, other, len(p.leaving))
	}
}
