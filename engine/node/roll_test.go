package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const rollingConfig = "swap: rolling\ncluster: {zookeeper: ['127.0.0.1:1']}\n" // never called

// sparedMember is a node that its cluster can always spare.
type sparedMember struct {
	loneMember
	out      atomic.Bool
	fallback atomic.Pointer[Fallback]
}

func (m *sparedMember) StepOut(context.Context) error { m.out.Store(true); return nil }
func (m *sparedMember) Announce(context.Context)      { m.out.Store(false) }
func (m *sparedMember) Fallback(string) Fallback      { return *m.fallback.Load() }

// joinRolling restarts the node as such a member.
func (f *fixture) joinRolling(yaml string) *sparedMember {
	member := new(sparedMember)
	member.fallback.Store(new(Fallback))
	f.shut()
	f.write("trawl.yaml", yaml+rollingConfig)
	f.Node = must(Open(f.t.Context(), Options{Config: f.config(), Cluster: member, StreamTimeout: time.Second}))
	f.eventually("a start", func() bool { return f.Ready() == nil })
	return member
}

// advanceTo builds a release, and returns how the node's first try at it ends.
func (f *fixture) advanceTo(rows string) error {
	f.rebuildWith(rows)
	return f.loader.follower.advance(f.t.Context(), must(f.loader.store.Current(f.t.Context())))
}

func TestARollThatCannotCatchUpIsNotRepeatedAtOnce(t *testing.T) {
	t.Parallel()
	f := newStreamFixture(t, 1)
	var down atomic.Bool
	f.broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		f.broker.KeepControl()
		return nil, io.EOF, down.Load()
	})
	member := f.joinRolling(fmt.Sprintf(streamConfig, f.broker.ListenAddrs()[0]))
	f.loader.mu.Lock()
	defer f.loader.mu.Unlock()
	down.Store(true)
	if err := f.advanceTo("a,1\nb,5"); !errors.Is(err, errBehind) || onlyWaits(err) || member.out.Load() {
		t.Errorf("the roll gave %v, and the node is out: %v", err, member.out.Load())
	}
}

func TestANodeThatCannotGoBackSlowsDownAndStaysInService(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	member := f.joinRolling(pricesConfig)
	f.loader.mu.Lock()
	defer f.loader.mu.Unlock()
	member.fallback.Store(&Fallback{Release: releaseName(99), Wait: ErrNotYet})
	if err := f.advanceTo("a,2"); err == nil || onlyWaits(err) {
		t.Errorf("while another shard is stuck: %v", err)
	}
	member.fallback.Store(&Fallback{Release: releaseName(99)})
	err := f.advanceTo("a,3")
	if rows := f.rows("t"); rows != "a price:3" || member.out.Load() {
		t.Errorf("after %v it has %q, and is out: %v", err, rows, member.out.Load())
	}
}

func TestANodeDoesNotLeaveServiceForAMissingNumbering(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig, "id,price\na,1")
	f.joinRolling(pricesConfig)
	f.loader.mu.Lock()
	defer f.loader.mu.Unlock()
	f.rebuildWith("b,2\nc,3")
	next := must(f.loader.store.Current(t.Context()))
	for _, object := range next.Numbering[0].Objects() {
		path := f.path("store/" + object.Name())
		f.check(os.Rename(path, f.path("aside")))
		err := f.loader.follower.advance(t.Context(), next)
		if f.expectFailure("the roll", err, object.SHA256); errors.Is(err, errRollFailed) {
			t.Errorf("the node left service: %v", err)
		}
		f.check(os.Rename(f.path("aside"), path))
	}
	f.check(f.loader.follower.advance(t.Context(), next))
	f.expectRows("t", "b price:2, c price:3")
}
