package trees

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// The bits of a node's decision_type.
const (
	decisionCategorical = 1
	decisionDefaultLeft = 2
	decisionMissingMask = 3 << 2
	decisionMissingZero = 1 << 2
	decisionMissingNaN  = 2 << 2
)

// lightGBMZero is the largest magnitude that LightGBM reads as 0.
const lightGBMZero = float64(float32(1e-35))

func readAsLightGBM(values []float64, categorical bool) {
	for i, v := range values {
		if categorical {
			values[i] = math.Trunc(v)
		} else if math.Abs(v) <= lightGBMZero {
			values[i] = 0
		}
	}
}

// paragraph holds the key=value lines of the header or of one tree, and the first error in reading them.
type paragraph struct {
	lines map[string]string
	err   error
}

func splitParagraphs(text string) ([]paragraph, error) {
	paragraphs := []paragraph{{lines: map[string]string{}}}
	for line := range strings.Lines(text) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
		case "end of trees":
			return paragraphs, nil
		case "Tree":
			paragraphs = append(paragraphs, paragraph{lines: map[string]string{}})
		default:
			paragraphs[len(paragraphs)-1].lines[key] = value
		}
	}
	return nil, errors.New(`the file is cut short: it has no line "end of trees"`)
}

// numbers reads a line of count numbers. After an error it returns nothing.
func numbers[T any](p *paragraph, key string, count int, parse func(string) (T, error)) []T {
	if p.err != nil {
		return nil
	}
	fields := strings.Fields(p.lines[key])
	if len(fields) != count {
		p.err = fmt.Errorf("%s has %d values, not %d", key, len(fields), count)
		return nil
	}
	values := make([]T, count)
	for i, field := range fields {
		var err error
		values[i], err = parse(field)
		if err != nil {
			p.err = fmt.Errorf("%s has the bad number %.40q", key, field)
			return nil
		}
	}
	return values
}

// count reads a line with one number that is not negative. After an error it returns 0.
func (p *paragraph) count(key string) int {
	if values := numbers(p, key, 1, parseUint32); values != nil {
		return int(values[0])
	}
	return 0
}

func parseFloat(s string) (float64, error) { return strconv.ParseFloat(s, 64) }

func parseInt32(s string) (int32, error) {
	v, err := strconv.ParseInt(s, 10, 32)
	return int32(v), err
}

func parseUint32(s string) (uint32, error) {
	v, err := strconv.ParseUint(s, 10, 32)
	return uint32(v), err
}

func (m *Model) readLightGBM(text string) error {
	paragraphs, err := splitParagraphs(text)
	if err != nil {
		return err
	}
	if err := m.readLightGBMHeader(&paragraphs[0], len(paragraphs)-1); err != nil {
		return err
	}
	for i, p := range paragraphs[1:] {
		if err := m.readLightGBMTree(&p); err != nil {
			return fmt.Errorf("tree %d: %w", i, err)
		}
	}
	return m.readLightGBMLabels(text, paragraphs[0].lines["feature_infos"])
}

func (m *Model) readLightGBMHeader(p *paragraph, trees int) error {
	if version := p.lines["version"]; version != "v3" && version != "v4" {
		return fmt.Errorf("version %.40q is not supported, only v3 and v4", version)
	}
	classes, features := p.count("num_class"), p.count("max_feature_idx")+1
	// Only a space parts two names: they may hold other white space.
	m.features = strings.Split(strings.Clone(p.lines["feature_names"]), " ")
	sizes, hasSizes := p.lines["tree_sizes"]
	switch listed := len(strings.Fields(sizes)); {
	case p.err != nil:
		return p.err
	case classes != 1:
		return fmt.Errorf("multiclass models are not supported (num_class is %d): a score is one number", classes)
	case features > maxFeatures:
		return fmt.Errorf("%d features are past the limit of %d features", features, maxFeatures)
	case len(m.features) != features:
		return fmt.Errorf("feature_names has %d names for %d features", len(m.features), features)
	case hasSizes && listed != trees:
		return fmt.Errorf("tree_sizes lists %d trees, but the file has %d", listed, trees)
	}
	link, err := lightGBMLink(cmp.Or(p.lines["objective"], "custom"))
	m.link = link
	if _, average := p.lines["average_output"]; average {
		m.link = func(sum float64) float64 { return link(sum / float64(trees)) }
	}
	return err
}

// lightGBMLink reads an objective with its options, such as "binary sigmoid:1".
func lightGBMLink(objective string) (func(float64) float64, error) {
	name, options, _ := strings.Cut(objective, " ")
	switch name {
	case "regression", "regression_l1", "fair", "quantile", "mape":
		if slices.Contains(strings.Fields(options), "sqrt") {
			return func(x float64) float64 { return x * math.Abs(x) }, nil
		}
		return identity, nil
	case "huber", "lambdarank", "rank_xendcg", "custom":
		return identity, nil
	case "poisson", "gamma", "tweedie":
		return math.Exp, nil
	case "cross_entropy":
		return sigmoid, nil
	case "cross_entropy_lambda":
		return func(x float64) float64 { return math.Log1p(math.Exp(x)) }, nil
	case "binary":
		slope, err := parseFloat(strings.TrimPrefix(options, "sigmoid:"))
		if err != nil || !(slope > 0) {
			return nil, fmt.Errorf("objective %.60q needs a sigmoid above 0", objective)
		}
		return func(x float64) float64 { return sigmoid(slope * x) }, nil
	}
	return nil, fmt.Errorf("objective %.60q is not supported", name)
}

func (m *Model) readLightGBMTree(p *paragraph) error {
	if cmp.Or(p.lines["is_linear"], "0") != "0" {
		return errors.New("linear trees (linear_tree) are not supported")
	}
	leaves := numbers(p, "leaf_value", p.count("num_leaves"), parseFloat)
	if p.err != nil {
		return p.err
	}
	if len(leaves) <= 1 {
		return m.addTree(^0, nil, leaves)
	}
	count := len(leaves) - 1
	features := numbers(p, "split_feature", count, parseInt32)
	thresholds := numbers(p, "threshold", count, parseFloat)
	decisions := numbers(p, "decision_type", count, parseInt32)
	left := numbers(p, "left_child", count, parseInt32)
	right := numbers(p, "right_child", count, parseInt32)
	sets := p.categorySets()
	if p.err != nil {
		return p.err
	}
	nodes := make([]node, count)
	for i := range nodes {
		nodes[i] = node{feature: features[i], threshold: thresholds[i], left: left[i], right: right[i]}
		if !nodes[i].setLightGBMDecision(decisions[i], sets) {
			return fmt.Errorf("node %d has no category set %v of its own", i, thresholds[i])
		}
	}
	return m.addTree(0, nodes, leaves)
}

// setLightGBMDecision completes a node. A categorical one takes the set that its threshold names out of sets.
func (n *node) setLightGBMDecision(decision int32, sets [][]float64) bool {
	if decision&decisionCategorical != 0 {
		if !(n.threshold >= 0 && n.threshold < float64(len(sets))) {
			return false
		}
		n.categorical, n.missingRight = true, true
		n.categories, sets[int(n.threshold)] = sets[int(n.threshold)], nil
		return n.categories != nil
	}
	switch missing := decision & decisionMissingMask; missing {
	case decisionMissingZero, decisionMissingNaN:
		n.missingRight, n.zeroIsMissing = decision&decisionDefaultLeft == 0, missing == decisionMissingZero
	default: // trained without missing values: NaN is read as 0
		n.missingRight = n.threshold < 0
	}
	return true
}

// categorySets reads a tree's bitsets of the categories that go left.
func (p *paragraph) categorySets() [][]float64 {
	count := p.count("num_cat")
	if count == 0 {
		return nil
	}
	starts := numbers(p, "cat_boundaries", count+1, parseUint32)
	if p.err == nil && !slices.IsSorted(starts) {
		p.err = errors.New("cat_boundaries is out of order")
	}
	if p.err != nil {
		return nil
	}
	words := numbers(p, "cat_threshold", int(starts[count]), parseUint32)
	if p.err != nil {
		return nil
	}
	sets := make([][]float64, count)
	for i := range sets {
		sets[i] = []float64{}
		for w, word := range words[starts[i]:starts[i+1]] {
			for ; word != 0; word &= word - 1 {
				sets[i] = append(sets[i], float64(32*w+bits.TrailingZeros32(word)))
			}
		}
	}
	return sets
}
