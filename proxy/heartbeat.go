package proxy

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fb"
)

const (
	heartbeatEvery   = time.Second
	heartbeatTimeout = 1500 * time.Millisecond
)

// heartbeats keeps in touch with each member, on a goroutine for each, and tells the roster.
type heartbeats struct {
	roster      *roster
	credentials client.Credentials
	logger      *slog.Logger
	life        context.Context
	running     sync.WaitGroup
}

// setListed takes ZooKeeper's list, and connects to the newcomers.
func (h *heartbeats) setListed(listed []discovery.Member) {
	for _, entry := range h.roster.setListed(listed) {
		conn, err := client.Dial(entry.RPC, h.credentials)
		if err != nil {
			h.logger.Warn("a member cannot be called", "member", entry.Name, "error", err)
			continue
		}
		m := h.roster.add(entry, conn)
		h.running.Go(func() { h.keepBeating(m) })
	}
}

// keepBeating sends heartbeats to a member for as long as it is one.
func (h *heartbeats) keepBeating(m *member) {
	defer m.conn.Close()
	for {
		// One miss may be this server's own, if it was paused.
		err := h.beat(h.life, m)
		if err != nil {
			err = h.beat(h.life, m)
		}
		if h.life.Err() != nil {
			return
		}
		if err != nil {
			before, kept := h.roster.giveUpOn(m, err)
			if !before.Unreachable && before.Away != discovery.Draining {
				h.logger.Warn("a member does not answer", "member", m.name, "shard", before.Shard, "error", err)
			}
			if !kept {
				return
			}
		}
		select {
		case <-m.wake:
		case <-time.After(heartbeatEvery):
		case <-h.life.Done():
		}
	}
}

// beat tells a member how this server stands, and hears the same of it.
func (h *heartbeats) beat(ctx context.Context, m *member) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	var heard node.Member
	message := encodeHeartbeat(h.roster.own()).Take()
	err := m.conn.Call(ctx, wire.HeartbeatMethod, message, func(reply []byte) (more bool, err error) {
		heard, err = decodeHeartbeat(reply)
		return false, err
	})
	if err != nil {
		return err
	}
	if heard.Name != m.name {
		return fmt.Errorf("%s is now the address of %s", m.conn.Address, heard.Name)
	}
	h.roster.hear(heard, true)
	return nil
}

// beatAll returns the names of the members that have heard how this server stands now.
func (h *heartbeats) beatAll(ctx context.Context) map[string]bool {
	members := h.roster.reachable()
	failures := make([]error, len(members))
	var beats sync.WaitGroup
	for i, m := range members {
		beats.Go(func() { failures[i] = h.beat(ctx, m) })
	}
	beats.Wait()
	answered := map[string]bool{}
	for i, m := range members {
		answered[m.name] = failures[i] == nil
	}
	return answered
}

func (h *heartbeats) handle(_ context.Context, x *rpc.Exchange) error {
	if err := h.roster.refusal(); err != nil { // or it would be kept as a member for as long as it answers
		return err
	}
	heard, err := decodeHeartbeat(x.Request)
	if err == nil {
		h.roster.hear(heard, false)
		x.Replies = append(x.Replies, encodeHeartbeat(h.roster.own()))
	}
	return err
}

// The slots of a Heartbeat, after its failure.
const (
	heartbeatName = iota + 1
	heartbeatShard
	heartbeatShards
	heartbeatZone
	heartbeatRPC
	heartbeatURL
	heartbeatReleases
	heartbeatRelease
	heartbeatReady
	heartbeatAway
	heartbeatVersion
	heartbeatLag
	heartbeatCannotLoad
)

func encodeHeartbeat(m node.Member) *wire.Builder {
	b := wire.NewBuilder()
	name, zone := b.PutString(m.Name), b.PutString(m.Zone)
	rpcAt, httpAt := b.PutString(m.RPC), b.PutString(m.URL)
	releases, release := b.PutStrings(m.Releases), b.PutString(m.Release)
	away, cannotLoad := b.PutString(m.Away), b.PutString(m.CannotLoad)
	fb.HeartbeatStart(b.Builder)
	fb.HeartbeatAddVersion(b.Builder, m.Version)
	fb.HeartbeatAddLag(b.Builder, m.Lag)
	fb.HeartbeatAddName(b.Builder, name)
	fb.HeartbeatAddShard(b.Builder, int32(m.Shard))
	fb.HeartbeatAddShards(b.Builder, int32(m.Shards))
	fb.HeartbeatAddZone(b.Builder, zone)
	fb.HeartbeatAddRpc(b.Builder, rpcAt)
	fb.HeartbeatAddUrl(b.Builder, httpAt)
	fb.HeartbeatAddReleases(b.Builder, releases)
	fb.HeartbeatAddRelease(b.Builder, release)
	fb.HeartbeatAddAway(b.Builder, away)
	fb.HeartbeatAddCannotLoad(b.Builder, cannotLoad)
	fb.HeartbeatAddReady(b.Builder, m.Ready)
	b.Finish(fb.HeartbeatEnd(b.Builder))
	return b
}

func decodeHeartbeat(message []byte) (node.Member, error) {
	t := wire.Root(message)
	m := node.Member{Lag: wire.Scalar[int64](t, heartbeatLag), Member: discovery.Member{
		Name:     t.String(heartbeatName),
		Protocol: wire.Protocol, // as the name of the call says
		Shard:    int(wire.Scalar[int32](t, heartbeatShard)),
		Shards:   int(wire.Scalar[int32](t, heartbeatShards)),
		Zone:     t.String(heartbeatZone),
		RPC:      t.String(heartbeatRPC),
		URL:      t.String(heartbeatURL),
		Releases: append([]string{}, t.Strings(heartbeatReleases)...), // never null in the status
		Release:  t.String(heartbeatRelease),
		Ready:    t.Bool(heartbeatReady),
		Away:     t.String(heartbeatAway),
		Version:  wire.Scalar[int64](t, heartbeatVersion),

		CannotLoad: t.String(heartbeatCannotLoad),
	}}
	return m, t.ReplyErr()
}
