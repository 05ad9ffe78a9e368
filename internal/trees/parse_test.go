package trees

import (
	"math"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// Both models give 1 for a price below 2, and otherwise 2 for brand 1 and 3 for any other.
const (
	smallLightGBM = `tree
version=v3
num_class=1
max_feature_idx=1
objective=regression
feature_names=price brand
tree_sizes=1

Tree=0
num_leaves=3
num_cat=1
split_feature=0 1
threshold=1.5 0
decision_type=2 1
left_child=-1 -2
right_child=1 -3
leaf_value=1 2 3
cat_boundaries=0 1
cat_threshold=2

end of trees
`
	// This is how XGBoost 1.x wrote: a bare NaN, bools, and a base_score that is no list.
	smallXGBoost = `{"learner": {"feature_names": ["price", "NaN \" brand"], "objective": {"name": "reg:squarederror"},
"learner_model_param": {"base_score": "5E-1", "num_class": "0", "num_feature": "2"},
"gradient_booster": {"name": "gbtree", "model": {"trees": [{
"left_children": [1,-1,3,-1,-1], "right_children": [2,-1,4,-1,-1], "split_indices": [0,0,1,0,0],
"split_conditions": [2E0,5E-1,NaN,2.5E0,1.5E0], "default_left": [true,false,true,false,false], "split_type": [0,0,1,0,0],
"categories": [1], "categories_nodes": [2], "categories_segments": [0], "categories_sizes": [1]}]}}}}`
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	columns := [][]float64{{1, 2, 2, math.NaN(), 2}, {1, 1, 0, 1, math.NaN()}}
	want := []float64{1, 2, 3, 1, 3}
	for _, clean := range []string{smallLightGBM, smallXGBoost} {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		for i, text := range []string{
			clean, "\ufeff" + clean, "\n" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), wide,
		} {
			m, got := mustParse(t, text), make([]float64, len(want))
			m.Predict(columns, got)
			if !slices.Equal(got, want) || !slices.Equal(m.Features(), mustParse(t, clean).Features()) {
				t.Errorf("%.9q, variant %d: got %v from %q, want %v", clean, i, got, m.Features(), want)
			}
		}
	}
	if got := mustParse(t, smallXGBoost).Features()[1]; got != `NaN " brand` {
		t.Errorf("a feature's name became %q", got)
	}
}

func TestWrappedDartBooster(t *testing.T) {
	text := strings.NewReplacer(`{"name": "gbtree"`,
		`{"name": "dart", "weight_drop": [5E-1], "gbtree": {"name": "gbtree"`,
		`}]}}}}`, `}]}}}}}`).Replace(smallXGBoost)
	got := make([]float64, 1)
	mustParse(t, text).Predict([][]float64{{2}, {0}}, got)
	if got[0] != 0.5+2.5/2 {
		t.Errorf("got %v", got[0])
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct{ text, old, new, cause string }{
		{"", "", "", "save_model"},
		{"\x80\x04pickle", "", "", "save_model"},
		{"{L\x00\x00", "", "", "UBJSON"},
		{`{"name": "tree", "tree_info": []}`, "", "", "not dump_model"},
		{smallLightGBM, "end of trees", "", "cut short"},
		{smallLightGBM, "v3", "v2", `version "v2"`},
		{smallLightGBM, "regression", "novel", `objective "novel"`},
		{smallLightGBM, "regression", "binary sigmoid:0", "sigmoid above 0"},
		{smallLightGBM, "idx=1", "idx=2", "2 names for 3 features"},
		{smallLightGBM, "sizes=1", "sizes=1 1", "lists 2 trees"},
		{smallLightGBM, "num_leaves=3", "num_leaves=4000000000", "tree 0: leaf_value has 3 values"},
		{smallLightGBM, "1.5", "1,5", `threshold has the bad number "1,5"`},
		{smallLightGBM, "1.5", "nan", "not a number"},
		{smallLightGBM, "1.5 0", "1.5 1", "no category set 1"},
		{smallLightGBM, "boundaries=0 1", "boundaries=1 0", "out of order"},
		{smallLightGBM, "1 -3", "1 0", "node 0 is reached twice"},
		{smallLightGBM, "1 -3", "1 -4", "leaf 3 does not exist"},
		{smallLightGBM, "feature=0 1", "feature=0 2", "reads feature 2 of 2"},
		{smallXGBoost, "}}}}", "", "reading its JSON"},
		{smallXGBoost, "reg:squarederror", "reg:novel", `objective "reg:novel"`},
		{smallXGBoost, `"5E-1"`, `"half"`, `base_score "half"`},
		{smallXGBoost, `"2"`, `"4000000000"`, "limit of 131072 features"},
		{smallXGBoost, "gbtree", "dart", "0 weights for 1 trees"},
		{smallXGBoost, "[0,0,1,0,0]", "[0]", "differ in length"},
		{smallXGBoost, "[2,-1,4", "[2,-1,9", "node 9 does not exist"},
		{smallXGBoost, `sizes": [1]`, `sizes": [2]`, "categories of node 2"},
	} {
		checkRefusal(t, strings.Replace(c.text, c.old, c.new, 1), c.cause)
	}
}

// FuzzParse holds whatever parses to one more thing: walking and slicing agree.
func FuzzParse(f *testing.F) {
	f.Add([]byte(smallLightGBM))
	f.Add([]byte(smallXGBoost))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err != nil {
			return
		}
		column := []float64{math.NaN(), math.Inf(-1), -1, -0.5, 0, 1, 1.5, 2, 33, math.Inf(1)}
		columns := slices.Repeat([][]float64{column}, len(m.Features()))
		sliced, walked := make([]float64, len(column)), make([]float64, len(column))
		m.minSliced = 0
		m.Predict(columns, sliced)
		m.minSliced = math.MaxInt
		m.Predict(columns, walked)
		if slices.Compare(sliced, walked) != 0 {
			t.Errorf("sliced %v, walked %v", sliced, walked)
		}
	})
}
