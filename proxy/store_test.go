package proxy

import (
	"path/filepath"
	"testing"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
)

func TestANodeOfAnotherStoreStaysOutOfTheCluster(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, 1, shopTables)
	live := d.startReady(0)[0]
	second := d.startReady(0)[0]
	eventually(t, "two members", func() bool { return len(live.Status().Members) == 2 && len(second.Status().Members) == 2 })

	// Its store is empty at first, so it is listed until it knows which store that is.
	toStaging := func(cfg *config.Config) { cfg.Store = filepath.Join(d.Dir, "staging") }
	staging := d.start(0, toStaging)
	eventually(t, "three members", func() bool { return len(live.Status().Members) == 3 })
	must(build.Run(t.Context(), staging.node.Config, build.Options{}))
	late := d.start(0, toStaging)
	for _, stranger := range []running{staging, late} {
		eventually(t, "a refusal", func() bool { return stranger.membership.roster.refusal() != nil })
		wantError(t, stranger.Ready(), fault.Unavailable, "serve another store")
		if s := stranger.Status(); s.Ready {
			t.Errorf("the status is %+v", s)
		}
	}
	eventually(t, "the strangers gone", func() bool { return len(live.Status().Members) == 2 })
	if err := live.Ready(); err != nil {
		t.Error(err)
	}
}
