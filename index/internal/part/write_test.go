package part

import (
	"math"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// The writer's count starts close to the limit, since so many real entries take gigabytes.
func TestAPartPastTheLimitOfEntriesIsRefused(t *testing.T) {
	schema, err := Resolve(&table.Schema{Kind: table.KV}, KV{}, 1)
	if err != nil {
		t.Fatal(err)
	}
	w := NewWriter(t.Context(), schema, WriterOptions{Dir: t.TempDir(), Expiry: Expiry{Field: -1}, OnWritten: func(int64) {}})
	defer w.Close()
	w.info.Entries = math.MaxInt32 - 1
	w.Add([]table.Row{{Key: "a"}})
	if err := w.Advance(reportEvery); err != nil {
		t.Fatalf("at the limit: %v", err)
	}
	w.Add([]table.Row{{Key: "b"}})
	if _, err := w.Finish(); err == nil || fault.From(err).Code != fault.TooLarge || !strings.Contains(err.Error(), "raise parts") {
		t.Errorf("past the limit: %v", err)
	}
}
