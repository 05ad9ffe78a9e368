package kafka

import (
	"math"
	"slices"

	"github.com/segmentio/kafka-go"
)

// partitioners are those of Java's producer, of librdkafka's, and of Sarama's two, likeliest first.
var partitioners = []kafka.Balancer{
	kafka.Murmur2Balancer{}, kafka.CRC32Balancer{Consistent: true}, new(kafka.Hash), new(kafka.ReferenceHash),
}

// placement tells from the producers' partitioner when a message was sent: while the topic had a
// count of partitions that puts its key where it lies.
type placement struct {
	partitions []int
	possible   []kafka.Balancer // those that fit every message so far
	unfit      uint8            // a bit for each later one that setRoutes has ruled out
}

// Route says how a message came to its partition. It is zero if that is not known, as for one with no key.
type Route struct {
	Partitions   int32 `json:"partitions"`   // that the topic had
	Partitioners uint8 `json:"partitioners"` // a bit for each that puts its key there
}

// Agrees reports whether two routes lead any key to one partition.
func (r Route) Agrees(other Route) bool {
	return r.Partitions == other.Partitions && r.Partitioners&other.Partitioners != 0
}

// setPartitions learns anew once the topic has grown, as producers may have known of that first. It starts with the
// chunks that are held, or they would be judged by a partitioner that they have ruled out.
func (p *placement) setPartitions(partitions []int, held map[int]*chunk) {
	if len(partitions) == len(p.partitions) {
		return
	}
	p.partitions, p.possible, p.unfit = partitions, partitioners, 0
	for _, c := range held {
		p.learn(c.messages)
	}
}

// known is false if no partitioner fits. Timestamps alone then tell the order.
func (p *placement) known() bool { return len(p.possible) > 0 }

// learn rules out the partitioners that cannot have put some message where it lies.
func (p *placement) learn(messages []Message) {
	unfit := func(m Message) bool { return m.Key != nil && p.lastCount(&m) == 0 }
	for p.known() && slices.ContainsFunc(messages, unfit) {
		p.possible = p.possible[1:]
	}
}

func (p *placement) fits(key []byte, partition, count int) bool {
	return p.possible[0].Balance(kafka.Message{Key: key}, p.partitions[:count]...) == partition
}

// misplaced reports whether some key may lie where it would not be put today.
func (p *placement) misplaced(messages []Message) bool {
	return slices.ContainsFunc(messages, func(m Message) bool {
		return m.Key != nil && (!p.known() || !p.fits(m.Key, m.Partition, len(p.partitions)))
	})
}

// lastCount returns the most partitions that the topic can have had when m was sent, or 0 if no count fits.
func (p *placement) lastCount(m *Message) int {
	for count := len(p.partitions); count > m.Partition; count-- {
		if m.Key == nil || p.fits(m.Key, m.Partition, count) {
			return count
		}
	}
	return 0
}

// firstCount is lastCount for the fewest.
func (p *placement) firstCount(key []byte, partition int) int {
	for count := partition + 1; count <= len(p.partitions); count++ {
		if p.fits(key, partition, count) {
			return count
		}
	}
	return 0
}

// lastCounts is lastCount for each message of a chunk, or nil if no key has moved. What precedes
// a message in its partition, at the same time, is no newer than it.
func (p *placement) lastCounts(c *chunk) []int {
	if !p.known() || !p.misplaced(c.messages) {
		return nil
	}
	counts := make([]int, len(c.messages))
	for i := len(counts) - 1; i >= 0; i-- {
		if counts[i] = p.lastCount(&c.messages[i]); counts[i] == len(p.partitions) {
			counts[i] = math.MaxInt // as in a chunk that has no counts
		}
		if i+1 < len(counts) && c.times[i] == c.times[i+1] {
			counts[i] = min(counts[i], counts[i+1])
		}
	}
	return counts
}

// setRoutes follows learn and lastCounts. A route names every partitioner that fits, since the first may only by chance.
func (p *placement) setRoutes(c *chunk) {
	if !p.known() || len(p.partitions) < 2 {
		return
	}
	for i := range c.messages {
		if m := &c.messages[i]; m.Key != nil {
			m.Route = p.routeOf(m, c.counts == nil)
		}
	}
}

// routeOf takes whether the first possible partitioner is known to put the message there today.
func (p *placement) routeOf(m *Message, placed bool) Route {
	first, today := len(partitioners)-len(p.possible), Route{Partitions: int32(len(p.partitions))}
	count := len(p.partitions)
	if !placed {
		count = p.lastCount(m)
	}
	if count == len(p.partitions) {
		today.Partitioners = 1 << first
	}
	for other := first + 1; other < len(partitioners); other++ {
		if p.unfit&(1<<other) != 0 {
			continue
		}
		if partitioners[other].Balance(kafka.Message{Key: m.Key}, p.partitions...) == m.Partition {
			today.Partitioners |= 1 << other
		} else {
			p.unfit |= 1 << other
		}
	}
	if today.Partitioners == 0 {
		return Route{int32(count), 1 << first}
	}
	return today
}
