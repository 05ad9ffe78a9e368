package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
)

// errGap fails a load, since the table would lack rows and show deleted ones.
var errGap = fault.New(fault.Unavailable, "its updates have a gap")

// checkLog fails if the local log may lack updates that follow the table's position.
func (t *liveTable) checkLog(ctx context.Context, o *Options) error {
	from := t.position
	page, err := t.log.Read(t.name, from)
	if err != nil {
		return err
	}
	t.logName = page.Log
	cause, remedy := "", "check --data-dir, restore the log"
	switch {
	case o.Config.Cluster != nil || t.entry.Topic != "" && from.Topic != "": // it has no log of its own to lose
		if len(page.Records) == 0 && o.Purpose != Comparing {
			cause, err = markPastPosition(ctx, t)
			remedy = "run `trawl snapshot` with that node's data_dir"
		}
	case from.Log != "" && from.Log != page.Log:
		cause = fmt.Sprintf("it holds updates up to %s from an update log that is not in this data_dir, "+
			"and that log may have taken more", stampText(from.Stamp))
	case page.Missing:
		cause = fmt.Sprintf("the update log lacks the record of %s at which the table stands, "+
			"as if restored from an older backup", stampText(from.Stamp))
	case page.Trimmed > from.After(page.Log):
		cause = fmt.Sprintf("the update log has been trimmed up to %s, past the table's position", stampText(page.Trimmed))
	case len(page.Records) == 0 && o.Purpose != Comparing:
		cause, err = t.missedMark(ctx)
	}
	if cause == "" && err == nil && page.Log != "" && o.Purpose != Comparing {
		cause, err = markPastLog(ctx, t)
	}
	if cause == "" {
		return err
	}
	if t.acceptsLoss {
		t.losses.set("log", cause)
		return nil
	}
	return gapError(t.name, cause, remedy)
}

func gapError(name, cause, remedy string) error {
	return fmt.Errorf("%w: %s. To recover, %s, or build from a newer source with --as-of. "+
		"To go on without those updates, run `trawl accept-loss %s`", errGap, cause, remedy, name)
}

func topicGapError(name, topic string, gap *kafka.GapError) error {
	remedy := cmp.Or(gap.Remedy, "export the table from a node that has them and make that its source")
	return gapError(name, describeGap(topic, gap), remedy)
}

func describeGap(topic string, gap *kafka.GapError) string {
	return fmt.Sprintf("topic %q, %v", topic, gap)
}

func (t *liveTable) skipTopicGap(gap *kafka.GapError) {
	t.losses.set(gap.Error(), describeGap(t.entry.Topic, gap))
}

func (t *liveTable) warnOfTopic(subject, text string) {
	t.warn(subject, "topic %q: %s", t.entry.Topic, text)
}

// Gap returns why the view must answer no query: one of its tables has stopped at a gap in its topic.
// It can still be exported, which is a way to recover.
func (v *View) Gap() error {
	for _, t := range v.release.tables {
		if err := t.streamGap(); err != nil {
			return fault.New(fault.Unavailable, "table %s: %v", t.name, err)
		}
	}
	return nil
}

// pinWhole is pin for a query.
func (s *viewSet) pinWhole() (*View, error) {
	view, err := s.pin()
	if err != nil {
		return nil, err
	}
	if err := view.Gap(); err != nil {
		view.Unpin()
		return nil, err
	}
	return view, nil
}

// streamGap returns the gap at which the table has stopped following its topic, if there is one.
func (t *liveTable) streamGap() error {
	if t.reader == nil {
		return nil
	}
	if gap := t.reader.Gap(); gap != nil {
		return topicGapError(t.name, t.entry.Topic, gap)
	}
	return nil
}

// AcceptedLoss is the outcome of PublishLoss.
type AcceptedLoss struct {
	Release string              `json:"release"`
	Gaps    map[string][]string `json:"gaps"` // by table; with no table, nothing was published
}

// PublishLoss publishes tables as they are without the updates that are gone, at positions past
// their gaps. With no names it takes every table that has a gap. The node needs Options.AcceptLoss.
func (n *Node) PublishLoss(ctx context.Context, names []string) (*AcceptedLoss, error) {
	view, err := n.Pin()
	if err != nil {
		return nil, err
	}
	defer view.Unpin()
	names = slices.Clone(names)
	for i, name := range names {
		if _, err := view.Find(name); err != nil {
			return nil, err
		}
		names[i] = view.Catalog().Aliases.Resolve(name)
	}
	var tables []*liveTable
	accepted := map[string][]string{}
	for _, t := range view.release.tables {
		gaps, named := t.losses.all(), slices.Contains(names, t.name)
		// A node may have applied records that the topic has since lost, which only that node can see.
		if len(gaps) > 0 && (named || len(names) == 0) || named && t.reader != nil {
			tables, accepted[t.name] = append(tables, t), append([]string{}, gaps...)
		}
	}
	writer, cause := snapshotWriter{n.store}, strings.Join(append([]string{"accept-loss"}, names...), " ")
	published, err := writer.publish(ctx, view.release, cause, tables, writer.writePastGaps)
	if err != nil {
		return nil, err
	}
	return &AcceptedLoss{Release: published.Release, Gaps: accepted}, nil
}

func (w snapshotWriter) writePastGaps(ctx context.Context, t *liveTable, entry store.Table) (store.Table, error) {
	if t.reader == nil || t.losses.has("log") {
		if err := t.moveIntoLog(ctx); err != nil {
			return entry, err
		}
	}
	if t.reader == nil {
		return w.write(ctx, t, entry)
	}
	entry, err := w.write(ctx, t, entry)
	if entry.Position.Topic == "" {
		entry.Position.Topic = entry.Topic
	}
	entry.Position.ReadAt = time.Now().UTC() // so the entry is new, and every node loads it afresh
	return entry, err
}

// moveIntoLog gives the table a position that this log has, by writing an empty batch to it.
func (t *liveTable) moveIntoLog(ctx context.Context) error {
	state, at, err := t.retain()
	if err != nil {
		return err
	}
	state.release()
	_, err = t.log.Append(wal.Batch{Table: t.name, Schema: t.schemaText, After: at})
	return errors.Join(err, t.replay(ctx))
}
