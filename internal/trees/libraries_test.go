package trees

import (
	"compress/gzip"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

// recording is what testdata/generate.py writes.
type recording struct {
	Columns [][]*float64
	Cases   []recordedCase
}

type recordedCase struct {
	Name, Model, Refusal string
	Features             []string
	Predictions          []float64
}

func readRecording(t testing.TB, folder string) (columns [][]float64, cases []recordedCase) {
	t.Helper()
	file, err := os.Open(filepath.Join(folder, "cases.json.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var r recording
	if err := json.NewDecoder(text).Decode(&r); err != nil || len(r.Cases) == 0 {
		t.Fatalf("%d cases, error %v", len(r.Cases), err)
	}
	for _, cells := range r.Columns {
		column := slices.Repeat([]float64{math.NaN()}, len(cells))
		for row, cell := range cells {
			if cell != nil {
				column[row] = *cell
			}
		}
		columns = append(columns, column)
	}
	return columns, r.Cases
}

func mustParse(t testing.TB, text string) *Model {
	t.Helper()
	m, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestRecordedPredictions(t *testing.T) { checkRecording(t, "testdata") }

func TestLivePredictions(t *testing.T) {
	python := os.Getenv("TRAWL_TEST_PYTHON")
	if python == "" {
		testenv.Missing(t, "this test needs TRAWL_TEST_PYTHON to name a Python with lightgbm and xgboost")
	}
	folder := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), python, "testdata/generate.py", folder,
		"5").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	checkRecording(t, folder)
}

func checkRecording(t *testing.T, folder string) {
	columns, cases := readRecording(t, folder)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			if c.Refusal != "" {
				checkRefusal(t, c.Model, c.Refusal)
				return
			}
			m := mustParse(t, c.Model)
			if !slices.Equal(m.Features(), c.Features) {
				t.Errorf("features %q, want %q", m.Features(), c.Features)
			}
			tolerance := 1e-12
			if strings.HasPrefix(c.Name, "xgboost") {
				tolerance = 1e-6 // the C library's expf and logf may differ in the last bit
			}
			got := make([]float64, len(columns[0]))
			for _, m.minSliced = range []int{0, math.MaxInt} {
				m.Predict(columns, got)
				for row, want := range c.Predictions {
					if !(math.Abs(got[row]-want) <= tolerance*max(1, math.Abs(want))) {
						t.Fatalf("row %d, slicing from %d rows: got %v, want %v", row, m.minSliced, got[row], want)
					}
				}
			}
		})
	}
}

func checkRefusal(t *testing.T, text, cause string) {
	t.Helper()
	if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, want one with %q", err, cause)
	}
}
