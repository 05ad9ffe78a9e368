package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/internal/load"
)

const (
	wantedRecall = 0.95
	recallUsers  = 100
	mostEffort   = 4096
)

// Setting is how hard an ANN index searches, and the recall that was measured for that.
type Setting struct {
	Effort int
	Recall float64
}

// Caller asks Trawl for a shop's pages, with the ANN channel set to the wanted recall.
type Caller struct {
	Search Setting

	shop   Shop
	client *sdk.Client
	truth  [][]int // for each of the first users, what an exact search gives
}

// Caller finds the least nprobe that gives the wanted recall.
func (s Shop) Caller(ctx context.Context, client *sdk.Client) (c *Caller, err error) {
	c = &Caller{shop: s, client: client}
	for n := range recallUsers {
		exact, err := c.near(ctx, s.User(n), map[string]any{"exact": true})
		if err != nil {
			return nil, err
		}
		c.truth = append(c.truth, exact)
	}
	c.Search, err = c.Calibrate(1, func(user, nprobe int) ([]int, error) {
		return c.near(ctx, user, map[string]any{"nprobe": nprobe})
	})
	return c, err
}

func (c *Caller) page(ctx context.Context, dag string, user int, params map[string]any) ([]Card, error) {
	request := Request(dag, user)
	request.Timeout = LongTimeout
	maps.Copy(request.Params, params)
	return Page(ctx, c.client, request, nil)
}

// ExactPage returns a user's feed with the ANN channel off.
func (c *Caller) ExactPage(ctx context.Context, user int) ([]Card, error) {
	return c.page(ctx, Feed, user, map[string]any{"near": 0})
}

func (c *Caller) near(ctx context.Context, user int, params map[string]any) (items []int, err error) {
	page, err := c.page(ctx, Near, user, params)
	for _, card := range page {
		items = append(items, card.ID)
	}
	return items, err
}

// Calibrate finds the least effort, from least up, at which a search has the wanted recall.
func (c *Caller) Calibrate(least int, search func(user, effort int) ([]int, error)) (Setting, error) {
	tooLittle, enough := least-1, Setting{}
	for effort := least; enough.Effort != tooLittle+1; {
		recall, err := c.recall(effort, search)
		if err != nil {
			return enough, err
		}
		if recall >= wantedRecall {
			enough = Setting{effort, recall}
		} else {
			tooLittle = effort
			if effort >= mostEffort {
				return enough, fmt.Errorf("ANN recall is only %.3f at an effort of %d", recall, effort)
			}
		}
		effort *= 2
		if enough.Effort != 0 {
			effort = (tooLittle + enough.Effort) / 2
		}
	}
	return enough, nil
}

func (c *Caller) recall(effort int, search func(user, effort int) ([]int, error)) (float64, error) {
	found := 0
	for n, exact := range c.truth {
		items, err := search(c.shop.User(n), effort)
		if err != nil {
			return 0, err
		}
		for _, item := range exact {
			if slices.Contains(items, item) {
				found++
			}
		}
	}
	return float64(found) / (recallUsers * NearLimit), nil
}

// Feed returns the load of the feed. See Shop.Calls for the timeout.
func (c *Caller) Feed(timeout time.Duration) load.Call {
	return c.shop.Calls(c.client, Feed, timeout, map[string]any{"nprobe": c.Search.Effort})
}

// Contender returns the feed as some servers give it.
func (c *Caller) Contender(name string, servers ...*Process) *Contender {
	return &Contender{
		Name: name, Servers: servers, Call: c.Feed(LongTimeout),
		Search: fmt.Sprintf("%.3f (IVF, nprobe %d)", c.Search.Recall, c.Search.Effort),
	}
}

// Untuned returns the feed with the ANN channel left to its default effort.
func (c *Caller) Untuned(ctx context.Context, name string, servers ...*Process) (*Contender, error) {
	recall, err := c.recall(0, func(user, _ int) ([]int, error) { return c.near(ctx, user, nil) })
	return &Contender{
		Name: name, Servers: servers, Call: c.shop.Calls(c.client, Feed, LongTimeout, nil),
		Search: fmt.Sprintf("%.3f (IVF)", recall),
	}, err
}

// WithoutANN returns the feed with the ANN channel off.
func (c *Caller) WithoutANN(name string, servers ...*Process) *Contender {
	call := c.shop.Calls(c.client, Feed, LongTimeout, map[string]any{"near": 0})
	return &Contender{Name: name, Servers: servers, Call: call}
}
