// Package vector finds the rows whose float32 vectors are most similar to a query. Rows are numbered from 0; the
// package knows nothing of ids, tables or files.
//
// Build makes an index as one flat block of bytes, Open reads it in place, and Search plans each query: an exact scan,
// a scan of quantised codes, or the HNSW or IVF index. Whatever the plan, every hit is scored by Similarity.
//
// Not a stable API: it may change in any release. Programs use packages engine and sdk.
package vector

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/index/internal/hnsw"
	"github.com/trawl/trawl/index/internal/ivf"
	"github.com/trawl/trawl/index/internal/quant"
)

// Metric says how similar two vectors are.
type Metric uint8

// The metrics. Under L2 the similarity is minus the squared distance.
const (
	Cosine Metric = iota
	Dot
	L2
)

// Kind is a kind of index.
type Kind uint8

// The kinds of index. With None every search is exact.
const (
	None Kind = iota
	HNSW
	IVF
)

// Limits on a Spec.
const (
	MaxDim            = 1 << 16
	MaxEfConstruction = 4096
)

var (
	metricNames = []string{"cosine", "dot", "l2"}
	kindNames   = []string{"none", "hnsw", "ivf"}
)

func (m Metric) String() string { return metricNames[m] }

func (k Kind) String() string { return kindNames[k] }

// ParseMetric returns the metric with a name.
func ParseMetric(name string) (Metric, error) { return parse[Metric]("metric", metricNames, name) }

// ParseKind returns the kind of index with a name.
func ParseKind(name string) (Kind, error) { return parse[Kind]("ann", kindNames, name) }

func parse[T ~uint8](setting string, names []string, name string) (T, error) {
	i := slices.Index(names, name)
	if i < 0 {
		return 0, fmt.Errorf("%s is %q; it must be one of %s", setting, name, strings.Join(names, ", "))
	}
	return T(i), nil
}

// Spec describes an index. Zero settings take their defaults.
type Spec struct {
	Metric         Metric
	Dim            int
	Kind           Kind
	M              int // HNSW: links for a row, twice that on the bottom layer; default 16
	EfConstruction int // HNSW: candidates weighed for them; default 200
	Lists          int // IVF: the number of lists; the default grows with the rows
}

// Check reports a setting that is out of range. Dim may be 0, as it is for a table with no rows.
func (s Spec) Check() error {
	s = s.withDefaults()
	for _, c := range []struct {
		name               string
		value, least, most int
	}{
		{"metric", int(s.Metric), 0, int(L2)},
		{"ann", int(s.Kind), 0, int(IVF)},
		{"dim", s.Dim, 0, MaxDim},
		{"m", s.M, 2, hnsw.MaxM},
		{"ef_construction", s.EfConstruction, 1, MaxEfConstruction},
		{"lists", s.Lists, 0, ivf.MaxLists},
	} {
		if c.value < c.least || c.value > c.most {
			return fmt.Errorf("%s is %d; it must be from %d to %d", c.name, c.value, c.least, c.most)
		}
	}
	return nil
}

func (s Spec) withDefaults() Spec {
	s.M, s.EfConstruction = cmp.Or(s.M, 16), cmp.Or(s.EfConstruction, 200)
	return s
}

func (s Spec) geometry() quant.Geometry {
	return quant.Geometry{Dim: s.Dim, Unit: s.Metric == Cosine, Product: s.Metric == Dot}
}
