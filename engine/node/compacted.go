package node

import (
	"time"

	"github.com/trawl/trawl/engine/internal/replay"
	"github.com/trawl/trawl/index"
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

// askCompactionEvery spares the brokers a call for each update that is out of order.
const askCompactionEvery = time.Minute

// warnOfOutrankedLocked tells of a loss to come, while it can be prevented: compaction keeps a key's last record, and
// leaves no sign of a higher version. Records from before the table was built may have lost to its source instead.
func (t *liveTable) warnOfOutrankedLocked(update index.Outranked) {
	if update.Key == "" || update.Time < t.entry.Built.UnixMicro() || time.Since(t.outrankedAt) < askCompactionEvery {
		return
	}
	t.outrankedAt = time.Now()
	go func() {
		if t.topic.MayCompact(t.life) && t.life.Err() == nil {
			t.warn("outranked", "topic %q: an update of %.200q came after one of a higher version. If the topic is compacted, "+
				"it may keep only the lower, which a new node would then serve: run `trawl snapshot` now, and send each key's "+
				"versions in rising order or stop compacting the topic", t.entry.Topic, update.Key)
		}
	}()
}
