package trees

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

// plainNode is a LightGBM tree in its simplest form. A leaf has no children.
type plainNode struct {
	left, right       *plainNode
	feature, decision int
	value             float64 // the threshold, or a leaf's value
	categories        uint32
}

func (n *plainNode) predict(columns [][]float64, row int) float64 {
	if n.left == nil {
		return n.value
	}
	v, missing := columns[n.feature][row], n.decision>>2
	if math.IsNaN(v) && missing != 2 && n.decision&1 == 0 {
		v = 0
	}
	left := v <= n.value
	if n.decision&1 == 1 {
		left = v > -1 && v < 32 && n.categories>>int(v)&1 == 1
	} else if missing == 1 && v == 0 || math.IsNaN(v) {
		left = n.decision&2 != 0
	}
	if left {
		return n.left.predict(columns, row)
	}
	return n.right.predict(columns, row)
}

// forestMaker makes random trees, and their text.
type forestMaker struct {
	*rand.Rand
	features  int
	decisions []int
	number    func() float64
	lines     map[string][]any
}

// grow returns a tree with that many leaves, and its number in the text.
func (f *forestMaker) grow(leaves int) (*plainNode, int) {
	add := func(key string, v any) int {
		f.lines[key] = append(f.lines[key], v)
		return len(f.lines[key]) - 1
	}
	if leaves == 1 {
		n := &plainNode{value: f.NormFloat64()}
		return n, ^add("leaf_value", n.value)
	}
	n := &plainNode{feature: f.IntN(f.features), decision: f.decisions[f.IntN(len(f.decisions))], value: f.number()}
	if n.decision&1 == 1 {
		n.categories = f.Uint32()
		n.value = float64(add("cat_threshold", n.categories))
		add("cat_boundaries", n.value+1)
	}
	add("split_feature", n.feature)
	add("threshold", n.value)
	add("decision_type", n.decision)
	add("left_child", 0)
	at, left := add("right_child", 0), 1+f.IntN(leaves-1)
	var leftAt, rightAt int
	n.left, leftAt = f.grow(left)
	n.right, rightAt = f.grow(leaves - left)
	f.lines["left_child"][at], f.lines["right_child"][at] = leftAt, rightAt
	return n, at
}

func (f *forestMaker) forest(sizes []int) (roots []*plainNode, model string) {
	var text strings.Builder
	fmt.Fprintf(&text, "tree\nversion=v4\nnum_class=1\nmax_feature_idx=%d\nfeature_names=%s\n",
		f.features-1, strings.Repeat("f ", f.features))
	for i, leaves := range sizes {
		f.lines = map[string][]any{"cat_boundaries": {0}}
		root, _ := f.grow(leaves)
		roots = append(roots, root)
		fmt.Fprintf(&text, "Tree=%d\nnum_leaves=%d\nnum_cat=%d\n", i, leaves, len(f.lines["cat_threshold"]))
		for key, values := range f.lines {
			fmt.Fprintf(&text, "%s=%s", key, fmt.Sprintln(values...))
		}
	}
	return roots, text.String() + "end of trees\n"
}

func (f *forestMaker) columns(rows int) [][]float64 {
	columns := make([][]float64, f.features)
	for i := range columns {
		for range rows {
			odd := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0}
			if f.IntN(10) == 0 {
				columns[i] = append(columns[i], odd[f.IntN(len(odd))])
			} else {
				columns[i] = append(columns[i], f.number())
			}
		}
	}
	return columns
}

func TestPredictMatchesPlainTrees(t *testing.T) {
	for seed := range uint64(40) {
		f := &forestMaker{Rand: rand.New(rand.NewPCG(seed, 0)), decisions: []int{0, 2, 4, 6, 8, 10, 1, 9}}
		f.features, f.number = 1+f.IntN(12), func() float64 { return float64(f.IntN(24)-8) / 2 }
		roots, text := f.forest([]int{1, 2, 3, 64, 65, 256, 257, 1 + f.IntN(300), 1 + f.IntN(40)})
		m := mustParse(t, text)
		var group sync.WaitGroup
		for _, rows := range []int{0, 1, 64, 256, 257, f.IntN(700)} {
			columns := f.columns(rows)
			group.Go(func() {
				got := make([]float64, rows)
				m.Predict(columns, got)
				for row := range rows {
					var want float64
					for _, root := range roots {
						want += root.predict(columns, row)
					}
					if got[row] != want {
						t.Errorf("seed %d, row %d of %d: got %v, want %v", seed, row, rows, got[row], want)
						return
					}
				}
			})
		}
		group.Wait()
	}
}

func BenchmarkPredict(b *testing.B) {
	f := &forestMaker{Rand: rand.New(rand.NewPCG(1, 0)), features: 30, decisions: []int{2}}
	f.number = func() float64 { return float64(f.IntN(255)) }
	_, text := f.forest(slices.Repeat([]int{63}, 300))
	m := mustParse(b, text)
	for _, rows := range []int{1, m.minSliced - 1, m.minSliced, 100, 1000} {
		columns, out := f.columns(rows), make([]float64, rows)
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				m.Predict(columns, out)
			}
		})
	}
}
