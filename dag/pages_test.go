package dag

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/operators"
)

// storedDAGs is written with ' for ".
var storedDAGs = map[string]string{
	"cheap": `{'params': {'most': {'default': 2}}, 'where': 'items.price <= $most', 'outputs': ['all'],
		'nodes': [{'id': 'all', 'op': 'search', 'table': 'items'}, {'id': 'unused', 'op': 'items', 'ids': 'z'}]}`,
	"tail": `{'templates': {'one': {'nodes': [{'id': 'top', 'op': 'filter', 'in': 'input', 'limit': 1}]}},
		'nodes': [{'id': 'input', 'op': 'items', 'ids': 'own'}, {'id': 'end', 'op': 'subgraph', 'template': 'one', 'in': 'input'}]}`,
	"circle": `{'nodes': [{'id': 'again', 'op': 'subgraph', 'template': 'dags/circle'}]}`,
}

func newPagesRig(t *testing.T) *rig {
	r := newRig(t, limits.Default())
	r.view.Catalog().DAGs = map[string]string{}
	for name, text := range storedDAGs {
		r.view.Catalog().DAGs[name] = strings.ReplaceAll(text, "'", `"`)
	}
	return r
}

// crash fails any request that runs it.
const crash = `{'id': 'bad', 'op': 'crash', 'in': 'abc'}, `

func TestSwitchesWheresAndStoredTemplates(t *testing.T) {
	r := newPagesRig(t)
	for _, c := range []struct{ request, summary, holds string }{
		// Neither another case runs, nor what only it needs.
		{`'why': ['a'], ` + nodes(crash+`{'id': 'after', 'op': 'sort', 'in': 'bad'},
			{'id': 'o', 'op': 'switch', 'cases': [{'when': 'false', 'node': 'after'}, {'node': 'abc'}]}`),
			"o: a b c", "the switch o chose no case that needs this node"},
		// A case waits for a condition that reads a later node.
		{nodes(crash + `{'id': 'late', 'op': 'search', 'table': 'items', 'limit': 2},
			{'id': 'o', 'op': 'switch', 'cases': [{'when': 'len($late) > 2', 'node': 'bad'}, {'node': 'late'}]}`), "o: a b", ""},
		{nodes(crash + `{'id': 'in', 'op': 'switch', 'cases': [{'when': 'true', 'node': 'bad'}, {'node': 'abc'}]},
			{'id': 'o', 'op': 'switch', 'cases': [{'when': 'nil', 'node': 'in'}, {'node': 'abc'}]}`), "o: a b c", ""},
		{nodes(crash + `{'id': 'p', 'op': 'switch', 'cases': [{'when': 'false', 'node': 'bad'}, {'node': 'abc'}]},
			{'id': 'q', 'op': 'switch', 'cases': [{'when': 'true', 'node': 'abc'}, {'node': 'bad'}], 'limit': 1},
			{'id': 'o', 'op': 'merge', 'in': ['p', 'q']}`), "o: a b c", ""},
		// The second choice depends on the first, so the node that they share cannot wait for it.
		{nodes(`{'id': 'x', 'op': 'items', 'ids': 'x'}, {'id': 'p', 'op': 'switch', 'cases': [{'when': 'false', 'node': 'x'}, {'node': 'abc'}]},
			{'id': 'o', 'op': 'switch', 'cases': [{'when': 'len($p) == 3', 'node': 'x'}, {'node': 'abc'}]}`), "o: x", ""},
		{nodes(crash + `{'id': 'o', 'op': 'switch', 'when': 'false', 'cases': [{'when': 'true', 'node': 'bad'}, {'node': 'abc'}]}`), "o:", ""},

		// A template's own names do not hide those of the DAG's where, and its triggers are not filtered.
		{`'why': ['b'], 'dag': {'params': {'n': {'default': 2}}, 'where': 'items.price < $n', 'templates': {` + channel + `}, 'nodes': [` + abc + `,
			{'id': 'o', 'op': 'subgraph', 'template': 'channel', 'in': 'abc', 'params': {'table': 'clicks', 'n': 9}}]}`,
			"o: c", "fails the DAG's condition"},
		{`'why': ['b'], ` + nodes(`{'id': 'o', 'op': 'filter', 'in': 'abc', 'where': 'mean([items.price, 5]) > 3.5'}`),
			"o: a", "mean([items.price, 5]) is 3.5"},
		{`'dag': {'define': {'most': 'items.price - 1'}, 'nodes': [` + abc + `, {'id': 'o', 'op': 'cap', 'in': 'abc', 'by': 1, 'max': '$most'}]}`, "o: a", ""},
		{nodes("{'id': 'j', 'op': 'join', 'in': 'abc', 'table': 'items', 'limit': 2}, " +
			"{'id': 'o', 'op': 'filter', 'in': 'abc', 'where': 'lookup($j, id, `category`) == `x`'}"), "o: a b", ""},

		{nodes(`{'id': 'o', 'op': 'subgraph', 'template': 'dags/cheap'}`), "o: b c", "'channels':{'o/all':1}"},
		{nodes(`{'id': 'g', 'op': 'subgraph', 'template': 'dags/cheap', 'each': {'name': 'one', 'params': {'most': 1}}},
			{'id': 'o', 'op': 'merge', 'in': 'g'}`), "o: c", ""},
		{nodes(`{'id': 'o', 'op': 'subgraph', 'template': 'dags/tail'}`), "o: own", ""},
		{nodes(`{'id': 'o', 'op': 'subgraph', 'template': 'dags/tail', 'in': 'abc'}`), "o: a", ""},
	} {
		summary, response, err := r.ask(t.Context(), c.request)
		if err != nil || summary != c.summary || !strings.Contains(response, c.holds) {
			t.Errorf("%s\ngot %q, %v, want %q and %q in\n%s", c.request, summary, err, c.summary, c.holds, response)
		}
	}
}

func TestWrongSwitchesLayoutsWheresAndStoredTemplates(t *testing.T) {
	r := newPagesRig(t)
	where := func(text string) string { return `'dag': {'where': ` + text + `, 'nodes': [` + abc + `]}` }
	for request, want := range map[string]string{
		nodes(`{'id': 'o', 'op': 'switch', 'cases': []}`):                                                "cases must end with one",
		nodes(`{'id': 'o', 'op': 'switch', 'cases': [{'when': 'true', 'node': 'abc'}]}`):                 "cases must end with one",
		nodes(`{'id': 'o', 'op': 'switch', 'cases': [{'node': 'abc'}, {'node': 'abc'}]}`):                "case 1 has no",
		nodes(`{'id': 'o', 'op': 'switch', 'cases': [{'node': ['abc']}]}`):                               "needs a node",
		nodes(`{'id': 'o', 'op': 'switch', 'cases': [{'node': 'o'}]}`):                                   "cycle",
		nodes(`{'id': 'o', 'op': 'layout', 'in': 'abc', 'slots': {'node': 'abc', 'positions': [2, 1]}}`): "ascending",
		nodes(`{'id': 'o', 'op': 'layout', 'in': 'abc',
			'slots': [{'node': 'abc', 'positions': 3}, {'node': 'abc', 'positions': '$abc.score'}]}`): "two slots have the position 3",
		nodes(`{'id': 'o', 'op': 'cap', 'in': 'abc', 'by': 1, 'max': 'id'}`):                       "needs a whole number",
		nodes(`{'id': 'o', 'op': 'cap', 'in': 'abc', 'by': 1, 'max': -1}`):                         "from 0 up",
		nodes("{'id': 'o', 'op': 'score', 'in': 'abc', 'expr': 'hour(now(), $abc.id)'}"):           "unknown time zone",
		nodes(`{'id': 'o', 'op': 'subgraph', 'template': 'cheap'}`):                                "dags/cheap",
		nodes(`{'id': 'o', 'op': 'subgraph', 'template': 'dags/circle'}`):                          "uses itself",
		nodes(`{'id': 'o', 'op': 'subgraph', 'template': 'dags/cheap', 'each': [], 'params': {}}`): "give them to each instance",
		where(`'score > 0'`):     "the DAG's where: score is not known",
		where(`'items.price'`):   "the DAG's where is",
		where(`''`):              "the DAG's where is",
		where(`'len($abc) > 0'`): "cycle",
	} {
		if _, _, err := r.ask(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", request, err, want)
		}
	}
}

func TestACheckPassesWhatOnlyARequestCanTell(t *testing.T) {
	r := newPagesRig(t)
	for _, text := range []string{
		`{'params': {'t': {}}, 'where': 'items.price > 0', 'nodes': [{'id': 'o', 'op': 'subgraph', 'template': '$t'}], 'fields': ['x']}`,
		`{'params': {'each': {}}, 'where': 'items.price > $abc.score',
			'templates': {'t': {'nodes': [{'id': 's', 'op': 'sort', 'in': 'input'}]}}, 'nodes': [` + abc + `,
			{'id': 'g', 'op': 'subgraph', 'template': 't', 'each': '$each'}, {'id': 'o', 'op': 'merge', 'in': 'g'}]}`,
	} {
		if err := Check(operators.All(), r.view.Catalog(), limits.Default(), strings.ReplaceAll(text, "'", `"`)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// countedPeers is one peer, far, which fails every call.
type countedPeers struct {
	known table.Peers
	calls atomic.Int32
}

func (p *countedPeers) Known() *table.Peers { return &p.known }

func (p *countedPeers) Prepare(*query.Request) (remote.PeerClient, error) {
	return func(context.Context, string, *remote.FragmentRequest) (*remote.FragmentResult, error) {
		p.calls.Add(1)
		return nil, errors.New("it is down")
	}, nil
}

func TestAPeerGetsNoCallForACaseThatIsNotChosen(t *testing.T) {
	r := newPagesRig(t)
	peers := &countedPeers{known: table.Peers{Catalogs: map[string]*table.Catalog{"far": r.view.Catalog()}}}
	r.peers = peers
	for when, want := range map[string]int32{"false": 0, "len($late) > 2": 0, "len($late) == 2": 1} {
		peers.calls.Store(0)
		_, _, err := r.ask(t.Context(), nodes(`{'id': 'j', 'op': 'join', 'in': 'abc', 'table': 'items', 'cluster': 'far'},
			{'id': 'ranked', 'op': 'score', 'in': 'j', 'expr': 'price', 'cluster': 'far'},
			{'id': 'late', 'op': 'search', 'table': 'items', 'limit': 2},
			{'id': 'o', 'op': 'switch', 'cases': [{'when': '`+when+`', 'node': 'ranked'}, {'node': 'abc'}]}`))
		if got := peers.calls.Load(); got != want || (err != nil) != (want > 0) {
			t.Errorf("when %s: %d calls and the error %v, want %d calls", when, got, err, want)
		}
	}
}
