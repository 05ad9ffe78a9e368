package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/tools/bench/workload"
)

// deployment is a node with a store of its own, so that the cache stays as it is.
type deployment struct {
	*workload.Node
	dir   string
	store *store.Store
}

// deploy serves a shop. The streamed tables follow the topics of their names at a broker.
func deploy(ctx context.Context, shop workload.Built, broker string, streamed ...string) (d *deployment, err error) {
	d = new(deployment)
	d.dir, err = os.MkdirTemp(shop.Dir, "live")
	if err != nil { // where hard links reach
		return nil, err
	}
	err = d.start(ctx, shop, broker, streamed)
	if err != nil {
		os.RemoveAll(d.dir)
	}
	return d, err
}

func (d *deployment) start(ctx context.Context, shop workload.Built, broker string, streamed []string) error {
	settings, err := os.ReadFile(shop.Config())
	if err != nil {
		return err
	}
	if broker != "" {
		settings = fmt.Appendf(settings, "kafka: {brokers: [%q]}\n", broker)
	}
	config := filepath.Join(d.dir, "trawl.yaml")
	if err := os.WriteFile(config, settings, 0o666); err != nil {
		return err
	}
	d.store, err = store.Open(ctx, filepath.Join(d.dir, "store"), "")
	if err != nil {
		return err
	}
	release, err := d.link(ctx, shop)
	if err != nil {
		return err
	}
	// A topic changes nothing in a table's parts, so they need no new build.
	for _, name := range streamed {
		t := release.Tables[name]
		t.Topic = name
		release.Tables[name] = t
	}
	if err := d.publish(ctx, release); err != nil {
		return err
	}
	d.Node, err = workload.Serve(ctx, config)
	return err
}

// link puts a shop's files in the store, and returns its release.
func (d *deployment) link(ctx context.Context, shop workload.Built) (*store.Manifest, error) {
	release, err := shop.Manifest(ctx)
	if err != nil {
		return nil, err
	}
	for _, object := range release.Objects() {
		path := filepath.Join(d.dir, "store", object.Name())
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		if err := os.Link(filepath.Join(shop.Dir, "store", object.Name()), path); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return release, nil
}

// publish makes a release in which the tables and DAGs of another replace those that were there.
func (d *deployment) publish(ctx context.Context, from *store.Manifest) error {
	base, err := d.store.Current(ctx)
	if err != nil {
		return err
	}
	want, err := d.replacing(ctx, base, from)
	if err == nil {
		_, err = d.store.Publish(ctx, base, want, nil)
	}
	return err
}

// replacing returns base with the tables and DAGs of another release, and numbers its ids unless that one's numbering fits.
func (d *deployment) replacing(ctx context.Context, base, from *store.Manifest) (*store.Manifest, error) {
	want := base.Clone()
	want.Cause, want.Numbering = "bench", from.Numbering
	maps.Copy(want.Tables, from.Tables)
	maps.Copy(want.DAGs, from.DAGs)
	return want, d.store.NumberIDs(ctx, base, want)
}

// folds counts the times that the node has folded updates into a table.
func (d *deployment) folds() int { return strings.Count(d.Log(), "msg=folded") }

func (d *deployment) Close() {
	d.Node.Close()
	d.store.Close()
	os.RemoveAll(d.dir)
}
