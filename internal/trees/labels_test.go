package trees

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

// labelled is a model that splits on both its features, given its feature_infos and pandas_categorical.
const labelled = `tree
version=v4
num_class=1
max_feature_idx=1
feature_names=a b
feature_infos=%s

Tree=0
num_leaves=3
num_cat=0
split_feature=0 1
threshold=0.5 0.5
decision_type=2 2
left_child=-1 -2
right_child=1 -3
leaf_value=1 2 3

end of trees

pandas_categorical:%s
`

func TestLabelsFindTheirFeatureAndCode(t *testing.T) {
	twenty, text := value.OfInt(20), value.OfString
	for _, c := range []struct {
		infos, lists string
		given        value.Value // for b
		want         string
	}{
		{"[0:1] -1:0:1", `[[5, 20]]`, twenty, "code 1"},
		{"[0:1] -1:0:1", `[[5.0, 20.0]]`, text("20"), "code 1"},
		{"[0:1] -1:0:1", `[[0, 20]]`, text("none"), "code NaN"},
		{"[0:1] -1:0:1", `[[9007199254740992, 9007199254740993]]`, value.OfInt(1<<53 + 1), "code 1"},
		{"[0:1] -1:0:1", `[[true, false]]`, value.OfBool(false), "code 1"},
		{"[0:1] -1:0:1", `[["x", "y"]]`, text("y"), "code 1"},
		{"[0:1] -1:0:1", `[["x", "y"]]`, twenty, "a number as it is"},
		{"[0:1] -1:0:1", `[["5", "20"]]`, twenty, "labels are text"},
		{"[0:1] -1:0:1", `null`, text("y"), "no labels"},
		{"-1:0:1 [0:1]", `[[5, 20]]`, twenty, "a number as it is"},
		{"none -1:0:1", `[["z"], [5, 20]]`, twenty, "code 1"},
		{"[0.5:9] [0:1]", `[[5, 20]]`, twenty, "code 1"},
		{"-1:0:7 -1:0:1", `[[5, 20]]`, twenty, "code 1"},
		{"-1:0:1 -1:0:1", `[[5, 20]]`, twenty, "does not tell"},
		{"-1:0:1 -1:0:1", `[["x", "y"]]`, text("y"), "code 1"},
		{"-1:0:1 -1:0:1", `[["x", "y"]]`, twenty, "a number as it is"},
		{"-1:0:9 -1:0:9", `[[5, 20]]`, twenty, "does not tell"},
	} {
		code, err := mustParse(t, fmt.Sprintf(labelled, c.infos, c.lists)).Coder(1, c.given.Type())
		got := "a number as it is"
		if err != nil {
			got = err.Error()
		} else if code != nil {
			got = fmt.Sprint("code ", code(c.given))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %s, given %v: got %q, want %q", c.infos, c.lists, c.given, got, c.want)
		}
	}
	checkRefusal(t, fmt.Sprintf(labelled, "[0:1] -1:0:1", `[[5, `), "pandas_categorical")
}

func TestModelsOfFramesScoreAsTheyWereTrained(t *testing.T) {
	python := os.Getenv("TRAWL_TEST_PYTHON")
	if python == "" {
		testenv.Missing(t, "this test needs TRAWL_TEST_PYTHON to name a Python with lightgbm, xgboost and pandas")
	}
	p := testbin.New(t, nil)
	if out, err := exec.CommandContext(t.Context(), python, "testdata/frames.py", p.Dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var cases []struct {
		File        string
		Features    []string
		Predictions []float64
	}
	text, err := os.ReadFile(filepath.Join(p.Dir, "cases.json"))
	if err != nil || json.Unmarshal(text, &cases) != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	config := `tables:
  items: {kind: kv, source: items.jsonl, key: id,
          fields: {price: float, brand: string, shelf: int, size: string, fresh: bool, litres: float}}
models:
`
	for i, c := range cases {
		config += fmt.Sprintf("  m%d: %s\n", i, c.File)
		features, missing := map[string]string{}, "null"
		for _, name := range c.Features {
			features[name] = "items." + name
		}
		if strings.HasPrefix(c.File, "zero") {
			missing = "0"
		}
		text, _ := json.Marshal(features)
		p.Write(fmt.Sprintf("dags/d%d.json", i), fmt.Sprintf(`{"features": %s, "nodes": [
		  {"id": "all", "op": "search", "table": "items", "limit": 2000},
		  {"id": "page", "op": "model", "in": "all", "model": "m%d", "missing": %s}]}`, text, i, missing))
	}
	p.Write("trawl.yaml", config)
	p.Run("build")
	server := p.Serve()
	for i, c := range cases {
		var got struct {
			Results map[string][]struct {
				ID    string
				Score float64
			}
		}
		_, body := server.Post("/v1/query", fmt.Sprintf(`{"dag": "d%d", "timeout_ms": 10000}`, i))
		if json.Unmarshal([]byte(body), &got) != nil || len(got.Results["page"]) != len(c.Predictions) {
			t.Fatalf("%s: %.300s", c.File, body)
		}
		for _, item := range got.Results["page"] {
			row, _ := strconv.Atoi(item.ID)
			if want := c.Predictions[row]; !(math.Abs(item.Score-want) <= 1e-5*max(1, math.Abs(want))) {
				t.Errorf("%s: item %d scores %v, want %v", c.File, row, item.Score, want)
				break
			}
		}
	}
}
