package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// demoStream is the stream of events in a deployment that derive has written.
const demoStream = "log"

// showEvents has the customer buy the first item of a page, and a crowd buy the last.
func (a *app) showEvents(ctx context.Context, n *node.Node, user string, page []byte) error {
	products, err := productsOf(page)
	if err != nil || len(products) == 0 {
		return err
	}
	show := func(heading, user string, k int) error {
		request := &query.Request{Name: "feed", Params: map[string]any{"user": user, "k": int64(k)}}
		answer, err := n.AppendAnswer(ctx, nil, request)
		if err != nil {
			return err
		}
		return writeProducts(a.out.stdout, heading, answer)
	}
	first, last := products[0], products[len(products)-1]
	if _, err := n.SendEvents(ctx, demoStream, demoPurchase(user, first.ID)); err != nil {
		return err
	}
	if err := show("They buy "+safe(first.ID)+". After that one event, Trawl recommends:", user, 5); err != nil {
		return err
	}
	if err := show("A new visitor sees what is trending:", "visitor", 3); err != nil {
		return err
	}
	const crowd = 30
	var burst []byte
	for i := range crowd {
		burst = append(append(burst, demoPurchase("crowd-"+strconv.Itoa(i), last.ID)...), '\n')
	}
	if _, err := n.SendEvents(ctx, demoStream, burst); err != nil {
		return err
	}
	return show(fmt.Sprintf("%d customers buy %s. Now the visitor sees:", crowd, safe(last.ID)), "visitor", 3)
}

func demoPurchase(user, item string) []byte {
	quoted := func(id string) []byte { return value.OfString(id).AppendJSON(nil) }
	return fmt.Appendf(nil, `{"user": %s, "item": %s}`, quoted(user), quoted(item))
}
