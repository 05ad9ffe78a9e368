package words

import (
	"math"
	"strings"
	"testing"
)

func TestAnIndexPastTheLimitOfWordsIsRefused(t *testing.T) {
	build := func(lastLength uint32) error {
		var b Builder
		b.Add("first")
		b.Add("second")
		b.lengths[1] = lastLength
		_, err := b.Build()
		return err
	}
	if err := build(math.MaxUint32 - 1); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := build(math.MaxUint32); err == nil || !strings.Contains(err.Error(), "4294967295") {
		t.Errorf("past the limit: %v", err)
	}
}
