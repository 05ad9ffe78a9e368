package plan

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/operators"
)

// catalogOf has kv tables with one field, n.
func catalogOf(names ...string) *table.Catalog {
	catalog := &table.Catalog{Names: names}
	for range names {
		schema := &table.Schema{Kind: table.KV, Fields: []table.Field{{Name: "n", Type: value.Int}}}
		catalog.Schemas = append(catalog.Schemas, schema)
	}
	return catalog
}

// compileText plans a DAG, written with ' for ", for a cluster that shards big but not small, and has two peers.
func compileText(text string) (*Plan, error) {
	doc, err := parseDocument(strings.ReplaceAll(text, "'", `"`), "", operators.All())
	if err != nil {
		return nil, err
	}
	catalog := catalogOf("big", "small")
	catalog.Peers = &table.Peers{Catalogs: map[string]*table.Catalog{
		"east": catalogOf("far", "small"),
		"west": catalogOf("far", "farther"),
	}}
	at := site{catalog: catalog, clustered: true, remote: func(t int) bool { return catalog.Names[t] == "big" }}
	return compile(doc, at, new(limits.Default()), []Binding{}, nil)
}

func TestANodeGoesToTheFirstClusterWithAllItsTables(t *testing.T) {
	for node, want := range map[string]string{
		`'op': 'sort'`:                                                 "in ",
		`'op': 'join', 'table': 'small'`:                               "in ",
		`'op': 'join', 'table': 'far'`:                                 "in east",
		`'op': 'join', 'table': 'far', 'cluster': 'west'`:              "in west",
		`'op': 'join', 'table': 'small', 'on': 'far.n'`:                "in east",
		`'op': 'filter', 'where': 'far.n > 0 && $outer'`:               "in west",
		`'op': 'scatter', 'rules': [{'by': 'farther.n', 'window': 2}]`: "in west",
		`'op': 'filter', 'where': 'exists(small) && $outer'`:           "this one lacks farther, east lacks farther, west lacks small",
		`'op': 'filter', 'where': 'fat.n > 0'`:                         `unknown table "fat"`,
		`'op': 'filter', 'where': 'far.m > 0'`:                         "in the peer cluster east",
		`'op': 'join', 'table': 'small', 'cluster': 'nowhere'`:         "unknown peer cluster",
	} {
		p, err := compileText(`{'define': {'outer': '$inner', 'inner': 'exists(farther)'},
			'nodes': [{'id': 'a', 'op': 'items', 'ids': 'x'}, {'id': 'b', 'in': 'a', ` + node + `}]}`)
		if err != nil && !strings.Contains(err.Error(), want) || err != nil && want == "in " {
			t.Errorf("%s: got %v, want %q", node, err, want)
		} else if err == nil && "in "+p.Named["b"].Cluster != want {
			t.Errorf("%s: it runs in %q, want %q", node, p.Named["b"].Cluster, want)
		}
	}
}

func TestEachNodeGetsItsExecutor(t *testing.T) {
	p, err := compileText(`{'nodes': [
		{'id': 'scan', 'op': 'search', 'table': 'big'}, {'id': 'last', 'op': 'sort', 'in': 'scan'},
		{'id': 'gather', 'op': 'gather', 'in': 'last'}, {'id': 'small', 'op': 'join', 'in': 'gather', 'table': 'small'},
		{'id': 'big', 'op': 'filter', 'in': 'small', 'where': 'big.n > 0'},
		{'id': 'far', 'op': 'filter', 'in': 'big', 'where': 'far.n > 0'}]}`)
	if err != nil {
		t.Fatal(err)
	}
	var got []Executor
	for _, n := range p.Nodes {
		got = append(got, n.Executor)
	}
	if want := []Executor{WithChain, OnShards, OnWorker, OnWorker, OnCoroutine, OnPeer}; !slices.Equal(got, want) {
		t.Errorf("%v have the executors %v, want %v", p.Names, got, want)
	}
}

func TestOneDeadlineCoversAllPasses(t *testing.T) {
	nodes := `"nodes": [{"id": "a", "op": "items", "ids": [` + strings.Repeat(`"x", `, 200) + `"y"]}]`
	errLate := errors.New("too late")
	compileWithin := func(paces int, text string) (used int, err error) {
		doc, err := parseDocument(text, "", operators.All())
		if err != nil {
			t.Fatal(err)
		}
		at := site{catalog: catalogOf("t"), remote: func(int) bool { return false }}
		_, err = compile(doc, at, new(limits.Default()), []Binding{}, func() error {
			used++
			if used > paces {
				return errLate
			}
			return nil
		})
		return used, err
	}
	onePass, err := compileWithin(math.MaxInt, "{"+nodes+"}")
	if err != nil {
		t.Fatal(err)
	}
	_, err = compileWithin(onePass*3/2, `{"where": "t.n > 0", `+nodes+"}")
	if err == nil || !strings.Contains(err.Error(), errLate.Error()) {
		t.Errorf("two passes in the time of one and a half gave %v", err)
	}
}
