package index

import (
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// The counts of a small table are set close to the limit, since a real one of that size takes gigabytes.
func TestKeysPastTheLimitOfANodeAreRefusedBeforeTheyTakeMemory(t *testing.T) {
	schema := ordersSchema(table.Partitioning{})
	schema.Partition = nil
	s := openOrders(t, schema, buildRows(t, BuildOptions{Schema: schema, Parts: orderParts}, monthlyOrders()).Parts)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)

	huge := &heldPart{Part: part.Part{Info: s.parts[1].Info}}
	huge.Rows = math.MaxInt32 - s.parts[0].Rows + 1
	loadErr := (&files{schema: s.files.schema, parts: []*heldPart{s.parts[0], huge}}).layOut()

	held := s.partSlots
	s.partSlots = math.MaxInt32 - 1
	_, updateErr := s.Apply([]table.Update{{Row: order(1000, ordersBegin)}, {Row: order(1001, ordersBegin)}})
	s.partSlots = held

	for _, err := range []error{loadErr, updateErr} {
		if err == nil || fault.From(err).Code != fault.TooLarge || !strings.Contains(err.Error(), "2147483647 keys") {
			t.Errorf("got %v", err)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 16<<20 {
		t.Errorf("the refusals took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}
