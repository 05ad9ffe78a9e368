package proxy

import (
	"errors"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/node"
)

func TestOnlyANodeThatHasBeenWholeIsReadyForPartialAnswers(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, 2, shopTables)
	first := d.start(0)
	lacksAShard := func() bool {
		err := first.Ready()
		return err != nil && strings.Contains(err.Error(), "no replica of shard 1")
	}
	eventually(t, "a node that waits for the other shard", lacksAShard)
	if errors.As(first.Ready(), new(node.PartialError)) {
		t.Error("a node that is starting would take requests")
	}
	second := d.startReady(1)[0]
	eventually(t, "a ready node", func() bool { return first.Ready() == nil })
	second.stop()
	eventually(t, "a node that has lost the other shard", lacksAShard)
	if !errors.As(first.Ready(), new(node.PartialError)) {
		t.Error("a lost shard takes every node out of service")
	}
}
