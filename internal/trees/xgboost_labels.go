package trees

import (
	"encoding/json"
	"errors"
	"fmt"
)

// xgboostLabels is one feature's entry of "cats", which XGBoost writes from version 3.1.
type xgboostLabels struct {
	Offsets []int         `json:"offsets"` // if the labels are text, Values is its bytes, and each label starts at one
	Values  []json.Number `json:"values"`
}

func (m *Model) setXGBoostLabels(features []xgboostLabels) error {
	m.labellings = map[int]labelling{}
	for i, feature := range features {
		list, err := feature.list()
		if err != nil {
			return fmt.Errorf("the labels of feature %d: %w", i, err)
		}
		if list != nil {
			m.labellings[i] = labelling{lists: []*labels{newLabels(list)}}
		}
	}
	return nil
}

func (x xgboostLabels) list() (list []any, err error) {
	if len(x.Offsets) == 0 {
		for _, label := range x.Values {
			list = append(list, label)
		}
		return list, nil
	}
	text := make([]byte, len(x.Values))
	for i, signed := range x.Values {
		b, err := signed.Int64()
		if err != nil {
			return nil, err
		}
		text[i] = byte(b)
	}
	for i, end := range x.Offsets[1:] {
		if start := x.Offsets[i]; start < 0 || end < start || end > len(text) {
			return nil, errors.New("their offsets are out of place")
		}
		list = append(list, string(text[x.Offsets[i]:end]))
	}
	return list, nil
}
