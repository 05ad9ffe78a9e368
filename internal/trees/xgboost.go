package trees

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// xgboostMaxCategory is where float32 stops holding every integer. XGBoost knows no category from here on.
const xgboostMaxCategory = 1 << 24

func readAsXGBoost(values []float64, categorical bool) {
	for i, v := range values {
		values[i] = round32(v)
		if categorical {
			values[i] = math.Floor(values[i]) // -0.5 is no category, where LightGBM reads 0
		}
	}
}

type xgboostFile struct {
	Learner *struct {
		FeatureNames []string       `json:"feature_names"`
		Booster      xgboostBooster `json:"gradient_booster"`
		Objective    struct {
			Name string `json:"name"`
		} `json:"objective"`
		Params     xgboostParams `json:"learner_model_param"`
		Attributes struct {
			BestIteration string `json:"best_iteration"`
		} `json:"attributes"`
	} `json:"learner"`
}

type xgboostParams struct {
	BaseScore string `json:"base_score"`
	Classes   int    `json:"num_class,string"`
	Features  uint   `json:"num_feature,string"`
	Targets   int    `json:"num_target,string"`
}

type xgboostBooster struct {
	Name  string `json:"name"`
	Model struct {
		Trees   []xgboostTree `json:"trees"`
		Weights []single      `json:"weight_drop"`
		Starts  []int         `json:"iteration_indptr"` // the first tree of each iteration, from version 2
		Params  struct {
			Parallel int `json:"num_parallel_tree,string"`
		} `json:"gbtree_model_param"`
		Categories struct {
			Labels []xgboostLabels `json:"enc"`
		} `json:"cats"`
	} `json:"model"`
	// A dart booster wraps a gbtree, and weighs its trees.
	Wrapped *xgboostBooster `json:"gbtree"`
	Weights []single        `json:"weight_drop"`
}

type xgboostTree struct {
	Left        []int32  `json:"left_children"`
	Right       []int32  `json:"right_children"`
	Features    []int32  `json:"split_indices"`
	Conditions  []single `json:"split_conditions"` // at a leaf, its value
	DefaultLeft []flag   `json:"default_left"`
	Categorical []flag   `json:"split_type"`

	Categories       []uint32 `json:"categories"`
	CategoryNodes    []uint32 `json:"categories_nodes"`
	CategorySegments []uint32 `json:"categories_segments"`
	CategorySizes    []uint32 `json:"categories_sizes"`
}

// single is a float32, held as a float64. It may be quoted.
type single float64

// UnmarshalJSON rounds the text straight to float32, as XGBoost does.
func (s *single) UnmarshalJSON(text []byte) error {
	v, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 32)
	if err != nil {
		return fmt.Errorf("%.40q is not a 32-bit float", text)
	}
	*s = single(v)
	return nil
}

// flag is a bool that some versions of XGBoost write as a number.
type flag bool

// UnmarshalJSON takes true, false, 1 and 0.
func (f *flag) UnmarshalJSON(text []byte) error {
	v, err := strconv.ParseBool(string(text))
	if err != nil {
		return fmt.Errorf("%.40q is neither 0 nor 1", text)
	}
	*f = flag(v)
	return nil
}

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// quoteNonFinite makes JSON of the bare NaN and Infinity that XGBoost writes.
func quoteNonFinite(data []byte) []byte {
	if !bytes.Contains(data, []byte("NaN")) && !bytes.Contains(data, []byte("Infinity")) {
		return data
	}
	return stringOrNonFinite.ReplaceAllFunc(data, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return strconv.AppendQuote(nil, string(token))
	})
}

func (m *Model) readXGBoost(data []byte) error {
	var file xgboostFile
	if err := json.Unmarshal(quoteNonFinite(data), &file); err != nil {
		return fmt.Errorf("reading its JSON: %w", err)
	}
	learner := file.Learner
	if learner == nil {
		return errors.New(`this JSON has no "learner": write the model with save_model, not dump_model`)
	}
	m.xgboost = true
	if err := m.setXGBoostOutput(learner.Objective.Name, learner.Params); err != nil {
		return err
	}
	if err := m.setXGBoostFeatures(learner.FeatureNames, learner.Params.Features); err != nil {
		return err
	}
	inner := cmp.Or(learner.Booster.Wrapped, &learner.Booster)
	if err := m.setXGBoostLabels(inner.Model.Categories.Labels); err != nil {
		return err
	}
	used, err := inner.treesUpTo(learner.Attributes.BestIteration)
	if err != nil {
		return err
	}
	return m.addXGBoostTrees(&learner.Booster, used)
}

// treesUpTo counts the trees up to and including the best iteration, which may be empty.
func (b *xgboostBooster) treesUpTo(best string) (int, error) {
	all := len(b.Model.Trees)
	if best == "" {
		return all, nil
	}
	last, err := parseInt32(best)
	if err != nil || last < 0 {
		return 0, fmt.Errorf("best_iteration %.40q is not a whole number from 0 up", best)
	}
	iterations := int(last) + 1
	if starts := b.Model.Starts; len(starts) > 0 {
		return min(starts[min(iterations, len(starts)-1)], all), nil
	}
	return min(iterations*max(1, min(b.Model.Params.Parallel, all)), all), nil
}

func (m *Model) setXGBoostFeatures(names []string, count uint) error {
	if count > maxFeatures {
		return fmt.Errorf("%d features are past the limit of %d features", count, maxFeatures)
	}
	if len(names) == 0 {
		for i := range int(count) {
			names = append(names, "f"+strconv.Itoa(i))
		}
	}
	if len(names) != int(count) {
		return fmt.Errorf("feature_names has %d names for %d features", len(names), count)
	}
	m.features = names
	return nil
}

// setXGBoostOutput sets the link, and the base: base_score is stored as a prediction, so the link is undone.
func (m *Model) setXGBoostOutput(objective string, params xgboostParams) error {
	if params.Classes > 1 {
		return fmt.Errorf("multiclass models are not supported (num_class is %d): a score is one number",
			params.Classes)
	}
	if params.Targets > 1 {
		return fmt.Errorf("multi-output models are not supported (num_target is %d): a score is one number",
			params.Targets)
	}
	base, err := strconv.ParseFloat(strings.Trim(params.BaseScore, "[]"), 32)
	switch objective {
	case "reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror",
		"reg:quantileerror", "binary:logitraw", "rank:pairwise", "rank:ndcg", "rank:map":
		m.base, m.link = base, identity
	case "binary:logistic", "reg:logistic":
		m.base = round32(-math.Log(round32(round32(1/base) - 1)))
		m.link = func(x float64) float64 { return round32(1 / round32(1+round32(math.Exp(-x)))) }
	case "count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft":
		m.base = round32(math.Log(base))
		m.link = func(x float64) float64 { return round32(math.Exp(x)) }
	case "binary:hinge":
		m.base, m.link = base, hinge
	default:
		return fmt.Errorf("objective %.60q is not supported", objective)
	}
	if err != nil || math.IsNaN(m.base) || math.IsInf(m.base, 0) {
		return fmt.Errorf("base_score %.40q is not valid under %s", params.BaseScore, objective)
	}
	return nil
}

func hinge(x float64) float64 {
	if x > 0 {
		return 1
	}
	return 0
}

func (m *Model) addXGBoostTrees(b *xgboostBooster, used int) error {
	if b.Name != "gbtree" && b.Name != "dart" {
		return fmt.Errorf("booster %.40q is not supported, only gbtree and dart", b.Name)
	}
	trees, weights := cmp.Or(b.Wrapped, b).Model.Trees, slices.Concat(b.Weights, b.Model.Weights)
	if trees == nil {
		return errors.New(`it has no "trees": write the model with save_model`)
	}
	if len(weights) == 0 && b.Name == "gbtree" {
		weights = slices.Repeat([]single{1}, len(trees))
	}
	if len(weights) != len(trees) {
		return fmt.Errorf("weight_drop has %d weights for %d trees", len(weights), len(trees))
	}
	for i := range used {
		if err := m.addXGBoostTree(&trees[i], float64(weights[i])); err != nil {
			return fmt.Errorf("tree %d: %w", i, err)
		}
	}
	return nil
}

func (m *Model) addXGBoostTree(t *xgboostTree, weight float64) error {
	count := len(t.Left)
	if len(t.Right) != count || len(t.Features) != count || len(t.Conditions) != count || len(t.DefaultLeft) != count ||
		t.Categorical != nil && len(t.Categorical) != count {
		return errors.New("its arrays differ in length")
	}
	// Nodes and leaves share one numbering, in which a leaf is a node with no children.
	child := func(i int32) int32 {
		if i < 0 {
			return math.MaxInt32
		}
		if int(i) < count && t.Left[i] == -1 {
			return ^i
		}
		return i
	}
	nodes, leaves := make([]node, count), make([]float64, count)
	for i, condition := range t.Conditions {
		leaves[i] = round32(float64(condition) * weight)
		n := node{feature: t.Features[i], left: child(t.Left[i]), right: child(t.Right[i])}
		n.missingRight = !bool(t.DefaultLeft[i])
		if t.Categorical != nil && t.Categorical[i] {
			n.categorical, n.membersRight = true, true
		} else {
			n.threshold = math.Nextafter(float64(condition), math.Inf(-1)) // XGBoost sends an equal value right
		}
		nodes[i] = n
	}
	if err := t.setCategories(nodes); err != nil {
		return err
	}
	return m.addTree(child(0), nodes, leaves)
}

func (t *xgboostTree) setCategories(nodes []node) error {
	if len(t.CategorySegments) != len(t.CategoryNodes) || len(t.CategorySizes) != len(t.CategoryNodes) {
		return errors.New("its category arrays differ in length")
	}
	end := 0
	for i, at := range t.CategoryNodes {
		start := int(t.CategorySegments[i])
		if int(at) >= len(nodes) || start < end || start+int(t.CategorySizes[i]) > len(t.Categories) {
			return fmt.Errorf("the categories of node %d are out of place", at)
		}
		end = start + int(t.CategorySizes[i])
		var categories []float64
		for _, category := range t.Categories[start:end] {
			if category < xgboostMaxCategory {
				categories = append(categories, float64(category))
			}
		}
		slices.Sort(categories)
		nodes[at].categories = slices.Compact(categories)
	}
	return nil
}
