package node

import (
	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/internal/table"
)

// checkCompacted meets a gap where compaction may have kept an update in the place of records that it does not replace.
func (t *liveTable) checkCompacted(updates []table.Update, from []replay.Stored) error {
	for i := range updates {
		gap := t.compaction.Gap(&updates[i], &from[i])
		if gap == nil {
			continue
		}
		if !t.acceptsLoss {
			return gap
		}
		t.skipTopicGap(gap)
	}
	return nil
}
