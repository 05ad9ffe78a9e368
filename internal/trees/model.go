// Package trees reads gradient-boosted tree models, LightGBM's text and XGBoost's JSON, and scores
// batches of rows with them. A prediction is the one that the library's own predict gives, up to the best
// iteration. A model that cannot be reproduced is refused by name. docs/models.md lists both kinds.
package trees

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFeatures keeps a damaged count from sizing an allocation.
const maxFeatures = 1 << 17

// Model is a parsed model. It is safe for concurrent use.
type Model struct {
	features []string
	trees    []tree
	base     float64               // what each row's sum starts from
	link     func(float64) float64 // from the sum to the prediction
	xgboost  bool                  // inputs and sums are rounded to float32

	labellings map[int]labelling // by feature

	columns    []column
	conditions int // distinct splits in the trees that have instructions
	minSliced  int // a block with fewer rows is cheaper to walk
	scratch    sync.Pool
}

// Parse reads a model that LightGBM saved as text or XGBoost as JSON. The model keeps no reference to data.
func Parse(data []byte) (*Model, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("decoding the model's text: %w", err)
	}
	m := new(Model)
	data = bytes.TrimSpace(data)
	switch {
	case bytes.HasPrefix(data, []byte("tree")):
		if err := m.readLightGBM(string(data)); err != nil {
			return nil, fmt.Errorf("LightGBM model: %w", err)
		}
	case bytes.HasPrefix(data, []byte("{L")):
		return nil, errors.New("this XGBoost model is UBJSON: save it under a name that ends in .json")
	case bytes.HasPrefix(data, []byte("{")):
		if err := m.readXGBoost(data); err != nil {
			return nil, fmt.Errorf("XGBoost model: %w", err)
		}
	default:
		return nil, errors.New(
			"not a LightGBM text model or an XGBoost JSON model: write one with the booster's save_model")
	}
	m.compile()
	return m, nil
}

// Features returns the names of the model's features, in the order that Predict takes them. Do not change it.
func (m *Model) Features() []string { return m.features }

// Predict writes a prediction for each row of out. It takes one column per feature, each at least as long as
// out, in which NaN is a missing value and a category is its integer code. Once warm it does not allocate.
func (m *Model) Predict(features [][]float64, out []float64) {
	b, ok := m.scratch.Get().(*block)
	if !ok {
		b = newBlock(m)
	}
	for start := 0; start < len(out); start += blockRows {
		rows := min(blockRows, len(out)-start)
		b.load(features, start, rows)
		b.sum(rows >= m.minSliced)
		for row, sum := range b.sums[:rows] {
			out[start+row] = m.link(sum)
		}
	}
	m.scratch.Put(b)
}

func identity(x float64) float64 { return x }

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func round32(x float64) float64 { return float64(float32(x)) }
