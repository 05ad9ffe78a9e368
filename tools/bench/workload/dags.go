package workload

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/tools/internal/load"
)

// The stored DAGs. Each takes the parameter user, and its one output is a page of Cards.
const (
	// Feed is the headline request. Its parameter near is the limit of the ANN channel,
	// which 0 turns off, and nprobe is as in the ann operator.
	Feed = "feed"

	// Near is the ANN channel of Feed alone. It takes nprobe and exact.
	Near = "near"

	// Wide has WideNodes operators, all of which work on candidates.
	Wide      = "wide"
	WideNodes = 300

	// Heavy scores every item.
	Heavy = "heavy"

	// Light gets the one item whose id is the user's.
	Light = "light"
)

// The sizes in Feed.
const (
	Triggers     = 50
	X2ILimit     = 250
	NearLimit    = 100
	PopularLimit = 100
	Scored       = 1000
	PageLength   = 100
)

// Card is an item on a page.
type Card struct {
	ID       int     `trawl:"id"`
	Score    float64 `trawl:"score"`
	Title    string  `trawl:"items.title"`
	Category string  `trawl:"items.category"`
	Brand    string  `trawl:"items.brand"`
	Price    float64 `trawl:"items.price"`
}

// Request returns a user's request to one of the stored DAGs.
func Request(dag string, user int) sdk.Request {
	return sdk.Request{Stored: dag, Params: map[string]any{"user": strconv.Itoa(user)}}
}

// Page runs a request, and decodes its cards into the array of page.
func Page(ctx context.Context, client *sdk.Client, request sdk.Request, page []Card) ([]Card, error) {
	response, err := client.Query(ctx, request)
	if err != nil {
		return nil, err
	}
	err = response.Decode("", &page)
	return page, err
}

var pages = sync.Pool{New: func() any { return new([]Card) }}

// Calls returns the load of a stored DAG: user after user asks for a page, which is decoded
// and must be full. The node may work for timeout, or its default if that is 0.
func (s Shop) Calls(client *sdk.Client, dag string, timeout time.Duration, params map[string]any) load.Call {
	return func(ctx context.Context, n int) (err error) {
		request, page := Request(dag, s.User(n)), pages.Get().(*[]Card)
		defer pages.Put(page)
		request.Timeout = timeout
		maps.Copy(request.Params, params)
		*page, err = Page(ctx, client, request, *page)
		if err == nil && len(*page) != PageLength {
			err = fmt.Errorf("user %d got a page of %d", s.User(n), len(*page))
		}
		return err
	}
}

const (
	eligible = `"where": "items.stock > 0", "exclude": "seen"`
	formula  = `"expr": "score * (0.5 + items.quality) * (1 + 4 * items.ctr) / (1 + items.price / 200)"`
)

// dagText builds the JSON of a DAG that starts with the user's history, as the node seen.
type dagText struct{ nodes []string }

func (d *dagText) add(id, op, arguments string, values ...any) {
	d.nodes = append(d.nodes, fmt.Sprintf(`{"id": %q, "op": %q, %s}`, id, op, fmt.Sprintf(arguments, values...)))
}

func (d *dagText) addNear(arguments string) {
	d.add("me", "get", `"table": "user_vectors", "keys": "$user"`)
	d.add("similar", "ann", `"table": "item_vectors", "vector": "$me.vector", "nprobe": "$nprobe", %s, %s`,
		eligible, arguments)
}

// addRanking merges channels, scores the best, and scatters them.
func (d *dagText) addRanking(channels []string) {
	d.add("merged", "merge", `"in": ["%s"], "limit": %d`, strings.Join(channels, `", "`), Scored)
	d.add("scored", "score", `"in": "merged", %s`, formula)
	d.add("page", "scatter", `"in": "scored", "limit": %d, "rules": [{"by": "items.category", "window": 5, "max": `+
		`2}, {"by": "items.brand", "window": 4}]`, PageLength)
}

func (d *dagText) text(params string) string {
	return fmt.Sprintf(`{
  "params": {"user": {"type": "string"}%s},
  "nodes": [
    {"id": "seen", "op": "list", "table": "history", "key": "$user"},
    %s
  ],
  "fields": ["items.title", "items.category", "items.brand", "items.price"]
}
`, params, strings.Join(d.nodes, ",\n    "))
}

const nprobeParam = `, "nprobe": {"type": "int", "default": null}`

// DAGs returns the JSON of the stored DAGs, by name.
func DAGs() map[string]string {
	var near dagText
	near.addNear(fmt.Sprintf(`"exact": "$exact", "limit": %d`, NearLimit))
	return map[string]string{
		Feed: feedDAG(), Wide: wideDAG(), Near: near.text(nprobeParam + `, "exact": {"default": false}`),
		Heavy: oneNode(`"op": "search", "table": "items", "limit": ` + strconv.Itoa(PageLength) +
			`, "by": "sqrt(items.quality) * (1 + 4 * items.ctr) / log(2 + items.price)"`),
		Light: oneNode(`"op": "get", "table": "items", "keys": "$user"`),
	}
}

func oneNode(arguments string) string {
	return `{"params": {"user": {"type": "string"}}, "nodes": [{"id": "page", ` + arguments + `}],
  "fields": ["items.title", "items.category", "items.brand", "items.price"]}`
}

func feedDAG() string {
	var d dagText
	d.add("recent", "normalize", `"in": "seen", "method": "rank", "limit": %d`, Triggers)
	for _, table := range X2ITables {
		d.add("by_"+table, "x2i", `"in": "recent", "table": %q, %s, "limit": %d`, table, eligible, X2ILimit)
	}
	d.addNear(`"limit": "$near"`)
	d.add("hot", "list", `"table": "popular", "key": "all", %s, "limit": %d`, eligible, PopularLimit)
	var channels []string
	for _, table := range X2ITables {
		channels = append(channels, "by_"+table)
	}
	d.addRanking(append(channels, "similar", "hot"))
	return d.text(nprobeParam + fmt.Sprintf(`, "near": {"type": "int", "default": %d}`, NearLimit))
}

// wideDAG has a channel of four operators for each table and stretch of the history.
func wideDAG() string {
	const otherNodes, stretch, step = 4, 10, 3
	var d dagText
	var channels []string
	for i := range (WideNodes - otherNodes) / 4 {
		n := strconv.Itoa(i)
		d.add("recent"+n, "normalize", `"in": "seen", "method": "rank", "offset": %d, "limit": %d`,
			i/len(X2ITables)*step, stretch)
		d.add("found"+n, "x2i", `"in": "recent%s", "table": %q, %s, "limit": 50`,
			n, X2ITables[i%len(X2ITables)], eligible)
		d.add("ranked"+n, "score", `"in": "found%s", %s`, n, formula)
		d.add("varied"+n, "cap", `"in": "ranked%s", "by": "items.brand", "max": 3, "limit": 30`, n)
		channels = append(channels, "varied"+n)
	}
	d.addRanking(channels)
	return d.text("")
}
