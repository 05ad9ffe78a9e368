package served

import (
	"context"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/internal/config"
)

// longestMessage is just under what the producer takes. A longer one would fail its whole batch.
const longestMessage = 999_000

// topic sends each line as a message with no key, so that they spread over the partitions.
type topic struct{ *kafka.Topic }

func openTopic(cluster *config.Kafka, name string) (topic, error) {
	t, err := kafka.Open(cluster, name)
	return topic{t}, err
}

func (t topic) write(ctx context.Context, lines [][]byte) (int, error) {
	messages := make([]kafka.Message, len(lines))
	for i, line := range lines {
		messages[i].Value = line[:len(line)-1]
	}
	if err := t.Produce(ctx, messages); err != nil {
		return 0, err
	}
	return len(lines), nil
}

func (topic) sync() error { return nil } // a write has been acknowledged

func (t topic) close() { t.Close() }
