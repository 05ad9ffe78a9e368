package dag

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/testutil/tabletest"
	"github.com/trawl/trawl/operators"
)

// rig runs requests on a few tiny tables, with some operators that misbehave.
type rig struct {
	*Runner
	view     *tabletest.View
	compiled int           // nodes of the operator "probe"
	release  chan struct{} // ends the operator "stall"
}

func newRig(t testing.TB, bounds limits.Limits) *rig {
	row := func(key, category string, price float64) table.Row {
		return table.Row{Key: key, Fields: []value.Value{value.OfString(category), value.OfFloat(price)}}
	}
	lists := table.Schema{Kind: table.KVV, Score: "s"}
	view, err := tabletest.Build(t.TempDir(), 1, false,
		tabletest.Table{Name: "items", Rows: []table.Row{row("a", "x", 3), row("b", "x", 2), row("c", "y", 1)}, Schema: table.Schema{
			Kind: table.KV, Fields: []table.Field{{Name: "category", Type: value.String}, {Name: "price", Type: value.Float}}}},
		tabletest.Table{Name: "clicks", Schema: lists, Rows: []table.Row{{Key: "a", Value: "b", Score: 2}, {Key: "a", Value: "c", Score: 1}}},
		tabletest.Table{Name: "buys", Schema: lists, Rows: []table.Row{{Key: "a", Value: "d", Score: 5}, {Key: "b", Value: "e", Score: 4}}},
		tabletest.Table{Name: "vectors", Schema: table.Schema{Kind: table.Dense, Dim: 2, Metric: table.Cosine}, Rows: []table.Row{{Key: "a", Vector: []float32{1, 0}}}},
	)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{view: view, release: make(chan struct{})}
	r.Runner = New(append(operators.All(), r.misbehaving()...), Options{Limits: bounds, Workers: 2})
	t.Cleanup(func() {
		r.Close()
		view.Close()
	})
	return r
}

func (r *rig) misbehaving() []*op.Declaration {
	declare := func(name string, run func(*op.Context) error) *op.Declaration {
		return &op.Declaration{Name: name, Compile: func(op.Compiler) op.Run {
			if name == "probe" {
				r.compiled++
			}
			return func(x *op.Context) (*batch.Batch, error) { return x.In(), run(x) }
		}}
	}
	return []*op.Declaration{
		declare("probe", func(*op.Context) error { return nil }),
		declare("crash", func(*op.Context) error { panic("boom") }),
		declare("stall", func(*op.Context) error { <-r.release; return nil }),
		declare("spin", func(x *op.Context) (err error) {
			for err == nil {
				err = x.Work(100)
			}
			return err
		}),
	}
}

// ask takes the keys of a request, in JSON with ' for " and ` for ', and gives each
// output as "node: id id", and the whole response.
func (r *rig) ask(ctx context.Context, keys string) (summary, response string, err error) {
	request, err := query.ParseRequest([]byte("{" + strings.NewReplacer("'", `"`, "`", "'").Replace(keys) + "}"))
	if err != nil {
		return "", "", err
	}
	if request.Timeout == 0 {
		request.Timeout = 10 * time.Second
	}
	err = r.Run(ctx, request, r.view, func(result *query.Result) error {
		var outputs []string
		for _, out := range result.Outputs {
			outputs = append(outputs, strings.Join(append([]string{out.Node + ":"}, out.IDs...), " "))
		}
		summary, response = strings.Join(outputs, "; "), strings.ReplaceAll(string(result.AppendJSON(nil)), `"`, "'")
		return nil
	})
	return summary, response, err
}

const (
	abc      = `{'id': 'abc', 'op': 'items', 'ids': ['a', 'b', 'c'], 'scores': [3, 2, 1]}`
	channel  = `'channel': {'params': {'table': {}, 'n': {'type': 'int', 'default': 9}}, 'nodes': [{'id': 'found', 'op': 'x2i', 'in': 'input', 'table': '$table', 'limit': '$n'}]}`
	channels = `'dag': {'params': {'each': {}, 'k': {'default': 1}}, 'templates': {` + channel + `}, 'nodes': [` + abc + `,
		{'id': 'first', 'op': 'filter', 'in': 'abc', 'limit': 1},
		{'id': 'recall', 'op': 'subgraph', 'template': 'channel', 'in': 'abc', 'each': '$each'},
		{'id': 'page', 'op': 'merge', 'in': {'node': 'recall', 'quota': 5}, 'method': 'priority'}]}`
)

func nodes(list string) string { return `'dag': {'nodes': [` + abc + `, ` + list + `]}` }

func TestAnswers(t *testing.T) {
	r := newRig(t, limits.Default())
	for _, c := range []struct{ request, summary, holds string }{
		{`'dag': {'nodes': [{'id': 'top', 'op': 'sort', 'in': 'abc', 'limit': 1}, ` + abc + `], 'outputs': ['top', 'abc', 'top']}`, "top: a; abc: a b c", ""},
		{nodes(`{'id': 'unused', 'op': 'crash', 'in': 'abc'}, {'id': 'o', 'op': 'sort', 'in': 'abc'}`), "o: a b c", ""},
		{nodes(`{'id': 'o', 'op': 'items', 'ids': ['$$x', '$abc.id', null, 7], 'scores': [1, '$abc.score', 0, 2], 'limit': null}`), "o: $x a 7", `'id':'a','score':3`},
		{nodes(`{'id': 'o', 'op': 'search', 'table': 'items', 'limit': '$abc.score', 'offset': 1}`), "o: b c", ""},
		{nodes(`{'id': 'no', 'op': 'items', 'ids': null}, {'id': 'o', 'op': 'list', 'table': 'clicks', 'key': '$no.id'}`), "o:", ""},
		{nodes(`{'id': 'o', 'op': 'search', 'table': 'items', 'when': 'len($abc) > 3'}`), "o:", ""},
		{nodes(`{'id': 'o', 'op': 'crash', 'in': 'abc', 'when': 'nil', 'offset': 1, 'limit': 1}`), "o: b", `'degraded':[]`},
		{nodes(`{'id': 'o', 'op': 'crash', 'in': 'abc', 'optional': true, 'limit': 2}`), "o: a b", `'degraded':[{'code':'internal','message':'node o: crash failed unexpectedly: boom','node':'o'}]`},
		{nodes(`{'id': 'o', 'op': 'spin', 'in': 'abc', 'optional': true, 'timeout_ms': 1}`), "o: a b c", `'code':'timeout'`},
		{nodes(`{'id': 'o', 'op': 'score', 'in': 'abc', 'expr': '1 / (score - 2)'}`), "o: a c", "node o: dropped 1 candidates"},
		{nodes(`{'id': 'j', 'op': 'join', 'in': 'abc', 'table': 'items', 'prefix': 'p_', 'offset': 2}, {'id': 'o', 'op': 'search', 'table': 'items', 'where': 'items.category not in values($j.p_category)'}`), "o: a b", ""},
		{`'now': '2011-12-01T00:00:00Z', ` + nodes("{'id': 'o', 'op': 'filter', 'in': 'abc', 'where': 'now() == date(`2011-12-01`)'}"), "o: a b c", ""},
		{`'dag': {'define': {'cheap': 'items.price < $most', 'most': '$p + 1'}, 'params': {'p': {'type': 'float'}}, 'nodes': [{'id': 'o', 'op': 'search', 'table': 'items', 'where': '$cheap'}]}, 'params': {'p': '1.5'}`, "o: b c", ""},
		{`'dag': {'params': {'after': {}}, 'nodes': [{'id': 'o', 'op': 'search', 'table': 'items', 'by': 'items.price / 4', 'after': '$after'}]}, 'params': {'after': [0.5, 'b']}`, "o: c", ""},
		{`'dag': {'nodes': [` + abc + `, {'id': 'o', 'op': 'score', 'in': 'abc', 'expr': 'items.category', 'as': 'c', 'limit': 1}], 'outputs': ['abc', 'o'], 'fields': ['c', 'items.price']}`, "abc: a b c; o: a", `'fields':{'c':'x','items.price':3}`},
		{`'dag': {'params': {'s': {'default': null}}, 'nodes': [{'id': 'o', 'op': 'search', 'table': 'items', 'after': ['$s', '$s']}]}`, "o: a b c", ""},
		{nodes("{'id': 'j', 'op': 'score', 'in': 'abc', 'expr': 1, 'as': 'z'}, {'id': 'o', 'op': 'filter', 'in': 'j', 'where': 'channel(`none`) != nil'}"), "o:", ""},
		{`'dag': {'nodes': [` + abc + `, {'id': 'i', 'op': 'score', 'in': 'abc', 'expr': '[1, 2]', 'as': 'l', 'limit': 1}, {'id': 'f', 'op': 'score', 'in': 'abc', 'expr': '[0.5]', 'as': 'l'},
			{'id': 'm', 'op': 'merge', 'in': ['i', 'f']}, {'id': 'o', 'op': 'filter', 'in': 'm', 'where': '2.0 in l'}], 'fields': ['l']}`, "o: a", `'fields':{'l':[1,2]}`},
		{channels + `, 'params': {'each': []}`, "page:", ""},
		{channels + `, 'params': {'each': [{'name': 'p', 'params': {'table': 'buys'}}, {'name': 'q', 'params': {'table': 'clicks', 'n': '$k'}}]}`, "page: d e b", `'channels':{'recall/q/found':6}`},
		{channels + `, 'params': {'each': [{'name': 'p', 'params': {'table': 'buys'}, 'in': 'first'}, {'name': 'q', 'params': {'table': 'clicks'}, 'quota': 1}]}`, "page: d b", ""},
		{channels + `, 'params': {'k': 2, 'each': [{'name': 'p', 'params': {'table': 'buys'}, 'when': '$k == 1'}, {'name': 'q', 'params': {'table': 'clicks'}, 'when': 'len($first) < $k'}]}`, "page: b c", ""},
		{`'dag': {'templates': {` + channel + `, 'pair': {'params': {'t': {}}, 'nodes': [
			{'id': 'both', 'op': 'subgraph', 'template': 'channel', 'in': 'input', 'each': [{'name': 'own', 'params': {'table': '$t'}}, {'name': 'c', 'params': {'table': 'clicks', 'n': '$abc.score'}}]},
			{'id': 'm', 'op': 'merge', 'in': 'both'}, {'id': 's', 'op': 'score', 'in': 'm', 'expr': 'channel(` + "`both/c/found`" + `) ?? 0'}]}},
			'nodes': [` + abc + `, {'id': 'g', 'op': 'subgraph', 'template': 'pair', 'in': 'abc', 'each': {'name': 'x', 'params': {'t': 'buys'}}}, {'id': 'o', 'op': 'merge', 'in': 'g'}]}`, "o: b c d e", "g/x/both/own/found"},
	} {
		summary, response, err := r.ask(t.Context(), c.request)
		if err != nil || summary != c.summary || !strings.Contains(response, c.holds) || !json.Valid([]byte(strings.ReplaceAll(response, "'", `"`))) {
			t.Errorf("%s\ngot %q, %v, want %q holding %s\n%s", c.request, summary, err, c.summary, c.holds, response)
		}
	}
}

var refusals = []struct{ request, node, words string }{
	{`'dag': {'nodes': []}`, "", "at least one node"},
	{`'dag': {'node': []}`, "", `did you mean "nodes"`},
	{nodes(abc), "abc", "repeated"},
	{`'dag': {'params': {'abc': {}}, 'nodes': [` + abc + `]}`, "abc", "a parameter and a node"},
	{nodes(`{'id': 'a-b', 'op': 'sort', 'in': 'abc'}`), "a-b", "letters, digits and _"},
	{nodes(`{'id': 'p', 'op': 'sort', 'in': 'q'}, {'id': 'q', 'op': 'sort', 'in': 'abc', 'limit': '$r.score'}, {'id': 'r', 'op': 'filter', 'in': 'abc', 'exclude': 'p'}`), "p", "p needs q needs r needs p"},
	{nodes(`{'id': 'unused', 'op': 'sort', 'in': 'abd'}, {'id': 'o', 'op': 'sort', 'in': 'abc'}`), "unused", `did you mean "abc"`},
	{nodes(`{'id': 'o', 'op': 'sort'}`), "o", "in is missing"},
	{nodes(`{'id': 'o', 'op': 'search', 'table': 'items', 'in': 'abc'}`), "o", `takes no "in"`},
	{nodes(`{'id': 'o', 'op': 'sort', 'in': 'abc', 'limit': '5'}`), "o", `limit is "5", but needs a whole number`},
	{nodes(`{'id': 'o', 'op': 'sort', 'in': 'abc', 'limit': '$abc.id'}`), "o", "type string"},
	{nodes(`{'id': 'o', 'op': 'sort', 'in': 'abc', 'offset': -1}`), "o", "from 0 up"},
	{nodes(`{'id': 'o', 'op': 'sort', 'in': 'abc', 'timeout_ms': 20000}`), "o", "limits.timeout_ms"},
	{nodes(`{'id': 'o', 'op': 'sort', 'in': 'abc', 'when': 'score > 1'}`), "o", "belongs to a candidate"},
	{nodes(`{'id': 'o', 'op': 'search', 'table': 'items', 'where': 'score > 1'}`), "o", "not known yet"},
	{nodes(`{'id': 'o', 'op': 'search', 'table': 'items', 'where': 'items.price'}`), "o", "of type float"},
	{nodes(`{'id': 'o', 'op': 'search', 'table': 'items', 'text': 'x', 'field': 'category'}`), "o", "needs text"},
	{nodes(`{'id': 'o', 'op': 'search', 'table': '$abc.id'}`), "o", "before the DAG runs"},
	{nodes(`{'id': 'o', 'op': 'filter', 'in': 'abc', 'where': 'times > 1'}`), "o", `unknown column "times"`},
	{nodes(`{'id': 'o', 'op': 'merge', 'in': [{'node': 'abc', 'weight': 0.5}], 'method': 'snake'}`), "o", "whole numbers"},
	{nodes(`{'id': 'o', 'op': 'items', 'ids': ['a'], 'scores': [1, 2]}`), "o", "1 ids but 2 scores"},
	{nodes(`{'id': 'o', 'op': 'ann', 'table': 'vectors', 'vector': [0, 0]}`), "o", "all zeros"},
	{nodes(`{'id': 'o', 'op': 'ann', 'table': 'vectors'}`), "o", "needs a query"},
	{nodes(`{'id': 'o', 'op': 'pin', 'in': ['abc', 'abc'], 'positions': [2, 2]}`), "o", "ascending"},
	{nodes(`{'id': 'o', 'op': 'scatter', 'in': 'abc', 'rules': [{'by': 'id', 'windw': 2}]}`), "o", `did you mean "window"`},
	{nodes(`{'id': 's', 'op': 'score', 'in': 'abc', 'expr': 'id', 'as': 'c'}, {'id': 'n', 'op': 'score', 'in': 'abc', 'expr': 1, 'as': 'c'}, {'id': 'm', 'op': 'merge', 'in': ['s', 'n']}, {'id': 'o', 'op': 'cap', 'in': 'm', 'by': 'c'}`), "o", "do not mix"},
	{`'dag': {'define': {'unused': 'items.prize > 1'}, 'nodes': [` + abc + `]}`, "", `definition unused`},
	{`'dag': {'nodes': [` + abc + `], 'fields': ['items.colour']}`, "", "colour"},
	{`'dag': {'nodes': [` + abc + `], 'outputs': ['xyz']}`, "", "outputs"},
	{`'dag': {'params': {'k': {'type': 'int'}}, 'nodes': [` + abc + `]}, 'params': {'k': 'ten'}`, "", `parameter "k"`},
	{`'dag': {'params': {'k': {}}, 'nodes': [` + abc + `, {'id': 'o', 'op': 'sort', 'in': 'abc', 'limit': '$k', 'optional': true}]}, 'params': {'k': 1.5}`, "o", "whole number"},
	{`'dag': {'params': {'w': {}}, 'nodes': [{'id': 'o', 'op': 'search', 'table': 'items', 'where': '$w'}]}, 'params': {'w': 'true'}`, "o", "of type string"},
	{channels + `, 'params': {'each': [{'name': 'p', 'params': {'table': 'items'}}]}`, "recall/p/found", "kvv"},
	{channels + `, 'params': {'each': [{'name': 'p', 'params': {'table': 'buys', 'm': 1}}]}`, "recall/p", `unknown parameter "m"`},
	{channels + `, 'params': {'each': [{'name': 'p', 'params': {'table': 'buys'}}, {'name': 'p'}]}`, "recall", "two instances"},
	{`'dag': {'templates': {` + channel + `}, 'nodes': [{'id': 'g', 'op': 'subgraph', 'template': 'channel', 'each': []}, {'id': 'o', 'op': 'sort', 'in': 'g'}]}`, "o", "only a merge"},
	{`'dag': {'templates': {'t': {'nodes': [{'id': 'g', 'op': 'subgraph', 'template': 't', 'each': {'name': 'i'}}, {'id': 'm', 'op': 'merge', 'in': 'g'}]}},
		'nodes': [{'id': 'g', 'op': 'subgraph', 'template': 't', 'each': {'name': 'i'}}, {'id': 'm', 'op': 'merge', 'in': 'g'}]}`, "g/i/g", "circle"},
	{`'dag': {'params': {'f': {}, 'g': {'default': 'price'}}, 'nodes': [` + abc + `, {'id': 'o', 'op': 'join', 'in': 'abc', 'table': 'items', 'fields': '$f'}]}, 'params': {'f': ['$g']}`, "o", `field "$g"`},
	{nodes(`{'id': 'o', 'op': 'crash', 'in': 'abc'}`), "o", "boom"},
	{nodes(`{'id': 'o', 'op': 'spin', 'in': 'abc', 'timeout_ms': 1}`), "o", "its own timeout_ms"},
	{nodes(`{'id': 'o', 'op': 'sort', 'in': 'abc'}`) + `, 'timeout_ms': 1e30`, "", "limits.timeout_ms"},
}

func TestRefusalsNameTheNodeAndTheCause(t *testing.T) {
	r := newRig(t, limits.Default())
	for _, c := range refusals {
		if _, _, err := r.ask(t.Context(), c.request); err == nil || fault.From(err).Node != c.node || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%s\ngot %v, want an error at %q holding %q", c.request, err, c.node, c.words)
		}
	}
	if r.Close(); r.view.Unpinned.Load() != int64(len(refusals)) {
		t.Errorf("%d requests unpinned the view %d times", len(refusals), r.view.Unpinned.Load())
	}
}

// nested makes templates so many deep, each with so many instances of the next.
func nested(depth, instances int) string {
	var each []string
	for i := range instances {
		each = append(each, fmt.Sprintf(`{'name': 'i%d'}`, i))
	}
	use := func(level int) string {
		return fmt.Sprintf(`'nodes': [{'id': 'g', 'op': 'subgraph', 'template': 't%d', 'each': [%s]}, {'id': 'm', 'op': 'merge', 'in': 'g'}]`, level, strings.Join(each, ","))
	}
	templates := fmt.Sprintf(`'t%d': {'nodes': [%s]}`, depth, abc)
	for level := 1; level < depth; level++ {
		templates += fmt.Sprintf(`, 't%d': {%s}`, level, use(level+1))
	}
	return `'dag': {'templates': {` + templates + `}, ` + use(1) + `}`
}

func TestLimitsAreRefusedByName(t *testing.T) {
	small := limits.Default()
	small.Entries, small.ReorderInputs, small.ANNTriggers = 100, 2, 2
	r := newRig(t, small)
	if summary, _, err := r.ask(t.Context(), nested(8, 1)); summary != "m: a b c" {
		t.Errorf("eight levels gave %q, %v", summary, err)
	}
	// 100^8 instances must be refused before they are made.
	if _, _, err := newRig(t, limits.Default()).ask(t.Context(), nested(8, 100)); err == nil || !strings.Contains(err.Error(), "limits.nodes") {
		t.Errorf("got %v, want limits.nodes", err)
	}
	for request, setting := range map[string]string{
		nested(9, 1): "template_depth", nested(1, 50): "entries",
		nodes(`{'id': 'o', 'op': 'scatter', 'in': 'abc', 'rules': []}`):          "reorder_inputs",
		nodes(`{'id': 'o', 'op': 'diversify', 'in': 'abc', 'table': 'vectors'}`): "reorder_inputs",
		nodes(`{'id': 'o', 'op': 'ann', 'in': 'abc', 'table': 'vectors'}`):       "ann_triggers",
		nodes(`{'id': 'o', 'op': 'sort', 'in': 'abc', 'limit': 100001}`):         "limit",
	} {
		if _, _, err := r.ask(t.Context(), request); err == nil || fault.From(err).Code != fault.TooLarge || !strings.Contains(err.Error(), "limits."+setting+")") {
			t.Errorf("%.200s\ngot %v, want limits.%s", request, err, setting)
		}
	}
}

func TestTemplatesCannotMultiplyWithoutBound(t *testing.T) {
	// Each level passes on a list of fifty of its own parameter: 50^7 terms in all.
	grown := strings.NewReplacer(`{'name': 'i0'}`, `{'name': 'i0', 'params': {'p': [`+strings.Repeat(`'$p', `, 49)+`'$p']}}`,
		`{'nodes'`, `{'params': {'p': {}}, 'nodes'`, `'dag': {`, `'dag': {'params': {'p': {'default': []}}, `, `'ids': ['a', 'b', 'c']`, `'ids': '$p'`).Replace(nested(8, 1))
	merged := strings.Replace(nested(1, 1000), `'in': 'g'`, `'in': [`+strings.Repeat(`'g', `, 999)+`'g']`, 1)
	r := newRig(t, limits.Default())
	for _, request := range []string{grown, merged} {
		if _, _, err := r.ask(t.Context(), request); err == nil || !strings.Contains(err.Error(), "the size of the DAG") {
			t.Errorf("%.200s\ngot %v", request, err)
		}
	}
}

func TestPlansAreCachedByStructureAndTypesAlone(t *testing.T) {
	r := newRig(t, limits.Default())
	for _, c := range []struct {
		params, summary string
		compiled        int
	}{
		{`'table': 'clicks', 'key': 'a'`, "o: b c", 1}, {`'table': 'clicks', 'key': 'b'`, "o:", 1},
		{`'table': 'buys', 'key': 'b'`, "o: e", 2}, {`'table': 'buys', 'key': 5`, "o:", 3}, {`'table': 'clicks', 'key': 'a'`, "o: b c", 3},
	} {
		summary, _, err := r.ask(t.Context(), `'dag': {'params': {'table': {}, 'key': {}}, 'nodes': [
			{'id': 'l', 'op': 'list', 'table': '$table', 'key': '$key'}, {'id': 'o', 'op': 'probe', 'in': 'l'}]}, 'params': {`+c.params+`}`)
		if err != nil || summary != c.summary || r.compiled != c.compiled {
			t.Errorf("%s: got %q, %v after %d plans, want %q after %d", c.params, summary, err, r.compiled, c.summary, c.compiled)
		}
	}
}

func TestViewStaysPinnedUntilALateNodeEnds(t *testing.T) {
	r := newRig(t, limits.Default())
	_, _, err := r.ask(t.Context(), nodes(`{'id': 'o', 'op': 'stall', 'in': 'abc'}`)+`, 'timeout_ms': 1000, 'debug': true`)
	traced, ok := errors.AsType[*query.TracedError](err)
	if !ok || fault.From(err).Code != fault.Timeout || r.view.Unpinned.Load() != 0 {
		t.Errorf("got %v, with the view unpinned %d times", err, r.view.Unpinned.Load())
	} else if n := traced.Trace.Nodes; n[0].Status != query.StatusOK || n[0].Count != 3 || n[1].Status != query.StatusNotRun {
		t.Errorf("the trace is %+v", n)
	}
	close(r.release)
	if r.Close(); r.view.Unpinned.Load() != 1 {
		t.Errorf("the view was unpinned %d times", r.view.Unpinned.Load())
	}
}

func TestCancellingStopsTheWork(t *testing.T) {
	r := newRig(t, limits.Default())
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, _, err := r.ask(ctx, nodes(`{'id': 'o', 'op': 'spin', 'in': 'abc'}`)); err == nil || !strings.Contains(err.Error(), "cancel") {
		t.Errorf("got %v", err)
	}
	r.Close()
	if _, _, err := r.ask(t.Context(), nodes(`{'id': 'o', 'op': 'sort', 'in': 'abc'}`)); err == nil || fault.From(err).Code != fault.Unavailable {
		t.Errorf("after Close, got %v", err)
	}
}

func TestTraceTellsEachNodesFate(t *testing.T) {
	_, _, err := newRig(t, limits.Default()).ask(t.Context(), `'debug': {'candidates': 2}, `+nodes(`
		{'id': 'off', 'op': 'sort', 'in': 'abc', 'when': false}, {'id': 'bad', 'op': 'crash', 'in': 'off'}, {'id': 'o', 'op': 'sort', 'in': 'bad'}`))
	traced, ok := errors.AsType[*query.TracedError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	var got []string
	for _, n := range traced.Trace.Nodes {
		got = append(got, fmt.Sprint(n.ID, " ", n.Status, " ", n.Inputs, n.Count, n.Candidates, n.Error != nil, n.WaitUS >= 0 && n.EndUS >= n.StartUS))
	}
	want := "abc ok [] 3 [{a 3} {b 2}] false true; off skipped [abc] 3 [{a 3} {b 2}] false true; bad failed [off] 0 [] true true; o not_run [bad] 0 [] false true"
	if strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}

func TestCheckSeesIntoTemplatesWithoutARequest(t *testing.T) {
	r := newRig(t, limits.Default())
	text := strings.ReplaceAll(strings.TrimPrefix(channels, "'dag': "), "'", `"`)
	if err := Check(operators.All(), r.view.Catalog(), limits.Default(), text); err != nil {
		t.Error(err)
	}
	broken := strings.Replace(text, `"table": "$table"`, `"table": "buys", "where": "items.prize > 1"`, 1)
	for _, dag := range []string{broken, strings.Replace(broken, `"each": {}`, `"each": {"default": []}`, 1)} {
		if err := Check(operators.All(), r.view.Catalog(), limits.Default(), dag); err == nil || !strings.Contains(err.Error(), "prize") {
			t.Errorf("got %v", err)
		}
	}
}

func TestCheckTriesTheDefaults(t *testing.T) {
	r := newRig(t, limits.Default())
	for params, want := range map[string]string{
		`"k": {"default": 3}, "m": {"default": "rank"}`:                      "",
		`"k": {"type": "int"}, "m": {"type": "string", "default": null}`:     "",
		`"k": {"default": -1}, "m": {"default": "rank"}`:                     "limit",
		`"k": {"type": "int"}, "m": {"type": "string", "default": "rankle"}`: "rankle",
	} {
		err := Check(operators.All(), r.view.Catalog(), limits.Default(), `{"params": {`+params+`}, "nodes": [
			{"id": "a", "op": "items", "ids": "x"}, {"id": "b", "op": "normalize", "in": "a", "method": "$m", "limit": "$k"}]}`)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: %v", params, err)
		}
	}
}

func FuzzRequest(f *testing.F) {
	r := newRig(f, limits.Default())
	for _, c := range refusals {
		f.Add(c.request)
	}
	f.Add(channels + `, 'why': ['b'], 'debug': true, 'params': {'each': [{'name': 'p', 'params': {'table': 'buys'}, 'when': '$k == 1'}]}`)
	f.Fuzz(func(t *testing.T, request string) {
		if strings.Contains(request, "crash") || strings.Contains(request, "stall") || strings.Contains(request, "spin") {
			t.Skip()
		}
		if _, _, err := r.ask(t.Context(), request); err != nil && fault.From(err).Code == fault.Internal {
			t.Fatal(err)
		}
	})
}
