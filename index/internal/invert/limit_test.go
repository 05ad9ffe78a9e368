package invert

import (
	"math"
	"strings"
	"testing"
)

func TestAnIndexPastTheLimitOfRowsIsRefused(t *testing.T) {
	if _, err := new(KeyBuilder).Build(math.MaxUint32 + 1); err == nil || !strings.Contains(err.Error(), "4294967295") {
		t.Errorf("got %v", err)
	}
}
