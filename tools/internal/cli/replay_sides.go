package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/tools/internal/replay"
)

// replaySide is the flags of one side of a replay.
type replaySide struct{ config, release, dag string }

// openSides loads a release that both sides read only once.
func (a *app) openSides(
	ctx context.Context, cfg *config.Config, base, changed replaySide,
) (_, _ *replay.Side, closeSides func(), err error) {
	after, err := a.openRelease(ctx, cfg, changed)
	if err != nil {
		return nil, nil, nil, err
	}
	if base == (replaySide{}) && changed == base {
		current, _ := strconv.Atoi(after.Status().Release)
		if current == 1 {
			return nil, nil, nil, errors.Join(
				errors.New("there is no earlier release to compare with; name a changed DAG with --dag"), after.Close())
		}
		base.release = strconv.Itoa(current - 1)
	}
	before := after
	if base.config != "" || base.release != changed.release {
		before, err = a.openRelease(ctx, cfg, base)
		if err != nil {
			return nil, nil, nil, errors.Join(fmt.Errorf("the base: %w", err), after.Close())
		}
	}
	closeSides = func() { _, _ = before.Close(), after.Close() } // they have only read
	baseSide, errBase := base.on(before)
	changedSide, errChanged := changed.on(after)
	if err := errors.Join(errBase, errChanged); err != nil {
		closeSides()
		return nil, nil, nil, err
	}
	return baseSide, changedSide, closeSides, nil
}

func (a *app) openRelease(ctx context.Context, cfg *config.Config, s replaySide) (_ *node.Node, err error) {
	number, err := strconv.Atoi(s.release)
	if s.release != "" && (err != nil || number < 1) {
		return nil, usagef("%q is not the number of a release", s.release)
	}
	if s.config != "" {
		cfg, err = config.Load(s.config)
		if err != nil {
			return nil, err
		}
	}
	options := a.oneShotOptions(cfg)
	options.Release = number
	options.Purpose = node.Comparing
	return node.Open(ctx, options)
}

func (s replaySide) on(n *node.Node) (_ *replay.Side, err error) {
	side := &replay.Side{
		Label: strings.Join(strings.Fields(s.config+" release "+n.Status().Release+" "+s.dag), " "),
		Query: n.Query, Timeout: time.Duration(n.Config.Limits.TimeoutMS) * time.Millisecond,
	}
	switch {
	case strings.HasSuffix(s.dag, ".json"):
		file := requestKeys{}
		if err := file.read(s.dag, nil); err != nil {
			return nil, fmt.Errorf("%s: %w", s.dag, err)
		}
		side.Inline = string(file["dag"])
		if side.Inline == "" {
			return nil, fmt.Errorf(`%s is not a DAG: it has no "nodes"`, s.dag)
		}
	case s.dag != "":
		side.Stored = s.dag
		_, err = n.DAG(s.dag)
	}
	return side, err
}
