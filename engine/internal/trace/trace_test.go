package trace

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/query"
)

func TestTheBufferKeepsTheLatestThatFit(t *testing.T) {
	for _, size := range []int{0, 1000, 5000} {
		random, b := rand.New(rand.NewPCG(1, 2)), NewBuffer(size)
		var lengths []int
		for i := range 100 {
			r := &Record{ID: fmt.Sprint(i), DAG: strings.Repeat("x", random.IntN(1200))}
			text, _ := json.Marshal(r)
			b.Add(r)
			lengths = append(lengths, len(text))
			for j, used := i, 0; j >= 0; j-- {
				if lengths[j] <= size {
					used += lengths[j]
				}
				if _, err := b.Get(fmt.Sprint(j)); (err == nil) != (lengths[j] <= size && used <= size) {
					t.Fatalf("in %d bytes, after trace %d, trace %d: %v", size, i, j, err)
				}
			}
		}
	}
	b := NewBuffer(1 << 30)
	for i := range mostTraces + 1 {
		b.Add(&Record{ID: fmt.Sprint(i)})
	}
	if _, err := b.Get("0"); err == nil || len(b.byID) != mostTraces {
		t.Errorf("%d traces are kept", len(b.byID))
	}
}

func TestTimelineLanes(t *testing.T) {
	r := Record{Nodes: []query.NodeTrace{
		{ID: "a", Member: "m", Worker: 0, StartUS: 1, EndUS: 2}, {ID: "b", Member: "m", Worker: 1, StartUS: 1, EndUS: 2},
		{ID: "c", Member: "m", Worker: -1, StartUS: 2, EndUS: 9}, {ID: "d", Member: "m", Worker: -1, StartUS: 3, EndUS: 4},
		{ID: "e", Member: "m", Worker: -1, StartUS: 5, EndUS: 6}, {ID: "f", Member: "n", Worker: 0, StartUS: 5, EndUS: 8},
		{ID: "g", Status: query.StatusNotRun},
	}}
	names, got := map[[2]int]any{}, map[string]string{}
	for _, e := range r.Timeline().Events {
		if e.Phase == "M" {
			names[[2]int{e.Process, e.Thread}] = e.Args["name"]
		} else {
			got[e.Name] += fmt.Sprintf("%v, %v, %v+%v", names[[2]int{e.Process}], names[[2]int{e.Process, e.Thread}], e.StartUS, e.TookUS)
		}
	}
	want := map[string]string{
		"a": "m, worker 0, 1+1", "b": "m, worker 1, 1+1", "c": "m, network 0, 2+7", "d": "m, network 1, 3+1",
		"e": "m, network 1, 5+1", "f": "n, worker 0, 5+3", "g": "this node, not run, 0+0",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
