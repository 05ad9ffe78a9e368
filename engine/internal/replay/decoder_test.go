package replay

import (
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func TestADateIsReadAsSecondsOnlyWhereItOnceWas(t *testing.T) {
	upgrade := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	entry := store.Table{Topic: "t", Schema: table.Schema{
		Kind: table.KV, Key: "id", Fields: []table.Field{{Name: "at", Column: "at", Type: value.Time}},
	}}
	_, named := Describe(entry.UpdateSchema())
	for name, c := range map[string]struct {
		lenientUntil, at time.Time
		schema           string
		stamp            int64
		taken            bool
	}{
		"a message":                 {at: upgrade},
		"one from after an upgrade": {lenientUntil: upgrade, at: upgrade.Add(Grace)},
		"one from before it":        {lenientUntil: upgrade, at: upgrade.Add(-time.Second), taken: true},
		"one that a node accepted":  {at: upgrade, schema: named, taken: true},
		"a line of the log":         {at: upgrade, stamp: 1, taken: true},
	} {
		entry.LenientUntil = c.lenientUntil
		message := kafka.Message{Value: []byte(`{"id": "a", "at": 20240305}`), Schema: c.schema}
		updates, err := NewDecoder(entry, limits.Default()).Append(nil, Stored{message, c.stamp, c.at.UnixMicro()})
		if c.taken && (err != nil || updates[0].Fields[0].Float() != 20240305) ||
			!c.taken && (err == nil || !strings.Contains(err.Error(), "time_format")) {
			t.Errorf("%s: got %v, error %v", name, updates, err)
		}
	}
}
