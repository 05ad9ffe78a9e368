package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
)

// retention is how a topic removes records.
type retention struct {
	compacts, onlyCompacts bool
	tombstoneMillis        int64
	assumed                bool // the login may not see the settings
}

// retention gives Kafka's defaults to a user who may not see the topic's settings.
func (t *Topic) retention(ctx context.Context) (retention, error) {
	const policy, tombstones = "cleanup.policy", "delete.retention.ms"
	kept := retention{tombstoneMillis: (24 * time.Hour).Milliseconds()}
	response, err := t.client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{
		Resources: []kafka.DescribeConfigRequestResource{{
			ResourceType: kafka.ResourceTypeTopic, ResourceName: t.name, ConfigNames: []string{policy, tombstones},
		}},
	})
	if err != nil {
		return kept, fmt.Errorf("reading the topic's settings: %w", err)
	}
	for _, resource := range response.Resources {
		if resource.Error != nil && !errors.Is(resource.Error, kafka.TopicAuthorizationFailed) {
			return kept, fmt.Errorf("reading the topic's settings: %w", resource.Error)
		}
		kept.assumed = resource.Error != nil
		for _, entry := range resource.ConfigEntries {
			if entry.ConfigName == policy {
				kept.compacts = strings.Contains(entry.ConfigValue, "compact")
				kept.onlyCompacts = strings.TrimSpace(entry.ConfigValue) == "compact"
			} else if millis, err := strconv.ParseInt(entry.ConfigValue, 10, 64); err == nil && entry.ConfigName == tombstones {
				kept.tombstoneMillis = millis
			}
		}
	}
	return kept, nil
}

// MayCompact reports false only if the brokers say that the topic is not compacted.
func (t *Topic) MayCompact(ctx context.Context) bool {
	kept, err := t.retention(ctx)
	return kept.compacts || kept.assumed || err != nil
}

// retentionCache spares a call for each fetch of a compacted topic.
type retentionCache struct {
	retention
	at time.Time
}

func (c *retentionCache) get(ctx context.Context, t *Topic) (retention, error) {
	if time.Since(c.at) > metadataEvery {
		kept, err := t.retention(ctx)
		if err != nil {
			return kept, err
		}
		*c = retentionCache{kept, time.Now()}
	}
	return c.retention, nil
}

// ExpiredError says that a topic cannot vouch for a time: records have been deleted just before the
// first that is not earlier, so some of them may have been later.
type ExpiredError struct {
	Topic  string
	At     time.Time
	Starts map[int]int64 // the offset after them, in each such partition
}

func (e *ExpiredError) Error() string {
	partition := slices.Min(slices.Collect(maps.Keys(e.Starts)))
	return fmt.Sprintf("topic %q does not reach back to %s: partition %d has lost records just before offset %d, "+
		"and some may have been later", e.Topic, e.At.Format(time.RFC3339), partition, e.Starts[partition])
}

// CoveredBy reports whether an earlier result of PositionAt shows that the deleted records
// were all before the time, as on a partition that is seldom written to.
func (e *ExpiredError) CoveredBy(earlier position.Position) bool {
	for partition, start := range e.Starts {
		if earlier.Offsets[partition] < start {
			return false
		}
	}
	return earlier.Topic == e.Topic && !earlier.AsOf.After(e.At)
}

// PositionAt returns the position in a topic of data that holds every update before a time.
// With an *ExpiredError it also returns the position of the earliest records that are left.
func PositionAt(ctx context.Context, cluster *config.Kafka, topic string, at time.Time) (position.Position, error) {
	t, err := Open(cluster, topic)
	if err != nil {
		return position.Position{}, err
	}
	defer t.Close()
	p, err := t.positionAt(ctx, at)
	if _, expired := errors.AsType[*ExpiredError](err); err != nil && !expired {
		return position.Position{}, fault.New(fault.Unavailable, "finding the offsets of topic %q at %s: %v",
			topic, at.Format(time.RFC3339), err)
	}
	return p, err
}

// justNow is too short a time for a record to be written and then expire.
const justNow = 10 * time.Second

func (t *Topic) positionAt(ctx context.Context, at time.Time) (position.Position, error) {
	p := position.Position{AsOf: at, Topic: t.name, Marks: map[int]position.Mark{}}
	recent := time.Since(at) < justNow
	// The ends are asked for first, so that a record which arrives meanwhile is not skipped.
	ends, err := t.ends(ctx)
	if err != nil {
		return p, err
	}
	partitions := slices.Collect(maps.Keys(ends))
	timed, timedErr := t.offsets(ctx, partitions, max(0, at.UnixMilli()), kafka.ReadCommitted)
	starts, startsErr := t.offsets(ctx, partitions, kafka.FirstOffset, kafka.ReadCommitted)
	if err := errors.Join(timedErr, startsErr); err != nil {
		return p, err
	}
	p.Offsets = maps.Clone(ends)
	for partition, offset := range timed {
		p.Offsets[partition] = min(ends[partition], offset)
	}
	expired := &ExpiredError{Topic: t.name, At: at, Starts: map[int]int64{}}
	afterHole := map[int]int64{} // the offsets that follow compacted records, whose times are not known
	for partition, offset := range p.Offsets {
		start := starts[partition]
		if offset > start {
			f, err := t.fetch(ctx, partition, offset-1, 1, 0)
			if err != nil {
				return p, err
			}
			if f.records > 0 && f.first.Offset < offset {
				p.Marks[partition] = markOf(f.first)
			} else {
				afterHole[partition] = offset
			}
		} else if emptyNow := recent && start == ends[partition]; start > 0 && !emptyNow {
			expired.Starts[partition] = start
		}
	}
	if len(expired.Starts)+len(afterHole) == 0 {
		return p, nil
	}
	kept, err := t.retention(ctx)
	if err != nil {
		return p, err
	}
	if kept.onlyCompacts {
		maps.Copy(afterHole, expired.Starts)
		clear(expired.Starts)
	}
	p.Compacted = map[int]int64{}
	for partition, offset := range afterHole {
		if offset < ends[partition] {
			p.Compacted[partition] = ends[partition]
		}
		if time.Since(at).Milliseconds() >= kept.tombstoneMillis {
			expired.Starts[partition] = offset
		}
	}
	if len(expired.Starts) == 0 {
		return p, nil
	}
	return p, expired
}
