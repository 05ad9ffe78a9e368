package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/internal/base/fault"
)

const (
	probeEvery = time.Second

	// damagedFiles is the subject under which a table says that its files cannot be read.
	damagedFiles = "files"
)

// setUnready says why a table cannot give right answers, which makes the node unready while the
// table serves. Empty text withdraws what was said on the subject.
func (t *liveTable) setUnready(subject, text string) {
	if t.unready.set(subject, text) && text != "" {
		t.logger.Error(text, "table", t.name)
	}
}

// unreadyReasons lists why the release's tables cannot give right answers.
func (r *release) unreadyReasons() (reasons []string) {
	for _, t := range r.tables {
		if err := t.streamGap(); err != nil {
			reasons = append(reasons, fmt.Sprintf("table %s: %v", t.name, err))
		}
		for _, text := range t.unready.all() {
			reasons = append(reasons, fmt.Sprintf("table %s: %s", t.name, text))
		}
	}
	return reasons
}

// Ready returns nil while the node holds a release whose tables can all answer, and otherwise the reason.
func (n *Node) Ready() error {
	view := n.views.current.Load()
	if view == nil {
		return n.loader.whyNotReady()
	}
	if reasons := view.release.unreadyReasons(); len(reasons) > 0 {
		return fault.New(fault.Unavailable, "%s", reasons[0])
	}
	return nil
}

func (t *liveTable) damaged() bool { return t.unready.has(damagedFiles) }

// damaged reports whether the loader should open some of the release's tables again.
func (r *release) damaged() bool { return slices.ContainsFunc(r.tables, (*liveTable).damaged) }

// healthWatcher looks for damaged files, and for the end of the log's trouble.
type healthWatcher struct {
	views *viewSet
	log   *wal.Owner
}

// run watches until ctx ends.
func (w healthWatcher) run(ctx context.Context) {
	tick := time.NewTicker(probeEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			w.probeTables()
			w.log.Probe()
		case <-ctx.Done():
			return
		}
	}
}

func (w healthWatcher) probeTables() {
	view, err := w.views.pin()
	if err != nil {
		return
	}
	defer view.Unpin()
	for i, t := range view.release.tables {
		var damage string
		if err := view.states[i].Probe(); err != nil {
			damage = err.Error()
		}
		t.setUnready(damagedFiles, damage)
	}
}

// logError says why the node's own log takes no updates, or is empty.
func logError(log wal.Log) string {
	if owner, serving := log.(*wal.Owner); serving {
		if err := owner.Trouble(); err != nil {
			return err.Error()
		}
	}
	return ""
}
