package trees

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// LightGBM's Python package ends a file with the labels of each category column of the training frame, in the
// columns' order, but does not say which columns those were. By default they are the categorical features. An
// ordered column, though, is a numeric feature that has a list, and categorical_feature can name one that has none.

// mostPairings bounds the table in which lists are matched with features.
const mostPairings = 1 << 24

// seen is what training met of one feature.
type seen struct {
	categorical, constant bool
	highest               float64 // +Inf if its values cannot be codes
}

// readSeen reads a feature's entry of feature_infos: "none", "[LOW:HIGH]", or its categories with colons between.
func readSeen(info string) seen {
	if info == "none" {
		return seen{constant: true, highest: -1}
	}
	s := seen{categorical: !strings.HasPrefix(info, "[")}
	for text := range strings.SplitSeq(strings.Trim(info, "[]"), ":") {
		v, err := parseFloat(text)
		if err != nil || v != math.Trunc(v) || v < 0 && !s.categorical {
			v = math.Inf(1)
		}
		s.highest = max(s.highest, v)
	}
	return s
}

func lastLineAfter(text, start string) (string, bool) {
	at := strings.LastIndex(text, "\n"+start)
	if at < 0 {
		return "", false
	}
	line, _, _ := strings.Cut(text[at+1+len(start):], "\n")
	return strings.TrimSpace(line), true
}

func (m *Model) readLightGBMLabels(text, infos string) error {
	line, found := lastLineAfter(text, "pandas_categorical:")
	if !found {
		return nil
	}
	var raw [][]any
	decoder := json.NewDecoder(strings.NewReader(string(quoteNonFinite([]byte(line)))))
	decoder.UseNumber()
	if err := decoder.Decode(&raw); err != nil {
		return fmt.Errorf("reading pandas_categorical: %w", err)
	}
	if len(raw) == 0 {
		return nil
	}
	var lists []*labels
	for _, list := range raw {
		lists = append(lists, newLabels(list))
	}
	features := make([]seen, len(m.features))
	for i, info := range strings.Fields(infos) {
		if i < len(features) {
			features[i] = readSeen(info)
		}
	}
	declared, _ := lastLineAfter(text, "[categorical_feature:")
	for index := range strings.SplitSeq(strings.TrimSuffix(declared, "]"), ",") {
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(features) {
			features[i].categorical = true
		}
	}
	m.labellings = matchLabels(features, lists)
	return nil
}

// matchLabels gives the lists, in order, to features whose values fit them, and to as many categorical ones as it
// can. Where that can be done in several ways, a feature gets two of its choices, which shows the doubt.
func matchLabels(features []seen, lists []*labels) map[int]labelling {
	matched, best := map[int]labelling{}, int32(impossible)
	var before, after [][]int32
	if len(features)*len(lists) <= mostPairings {
		before = bestMatches(features, lists)
		after = bestMatches(reversed(features), reversed(lists))
		best = before[len(features)][len(lists)]
	}
	for f, feature := range features {
		if feature.constant {
			continue
		}
		if best < 0 {
			if feature.categorical {
				matched[f] = labelling{lists: lists, unsure: true}
			}
			continue
		}
		var of labelling
		rest := after[len(features)-f-1]
		for l := range len(lists) + 1 {
			of.unsure = of.unsure || before[f][l]+rest[len(lists)-l] == best
			if l < len(lists) && before[f][l]+feature.gain(lists[l])+rest[len(lists)-l-1] == best {
				of.lists = append(of.lists, lists[l])
			}
		}
		if of.lists != nil {
			matched[f] = of
		}
	}
	return matched
}

// impossible is low enough to outweigh all gains, and three of it still fit an int32.
const impossible = -1 << 28

func (s seen) gain(l *labels) int32 {
	switch {
	case s.highest >= float64(l.count):
		return impossible
	case s.categorical:
		return 1
	}
	return 0
}

// bestMatches has, at [f][l], the most categorical features that get a list when the first f take the first l.
func bestMatches(features []seen, lists []*labels) [][]int32 {
	row := slices.Repeat([]int32{impossible}, len(lists)+1)
	row[0] = 0
	table := [][]int32{row}
	for f, feature := range features {
		row = slices.Clone(row)
		for l, list := range lists {
			row[l+1] = max(row[l+1], table[f][l]+feature.gain(list))
		}
		table = append(table, row)
	}
	return table
}

func reversed[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}
