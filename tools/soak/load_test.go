package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/sdk"
)

const askEvery, writeEvery = 60 * time.Millisecond, 50 * time.Millisecond

func repeat(ctx context.Context, pause time.Duration, do func()) {
	for ; ctx.Err() == nil; time.Sleep(pause) {
		do()
	}
}

func (s *soak) ask(random *rand.Rand) {
	s.asking.RLock()
	defer s.asking.RUnlock()
	s.mu.Lock()
	q := newQuestion(random, s.authors)
	s.mu.Unlock()
	var page []hit
	response, err := s.reader.Query(s.Context(), sdk.Request{
		Stored: q.dag, Params: q.params, Timeout: 10 * time.Second,
	})
	if err == nil {
		err = response.Decode("out", &page)
	}
	s.count("queries", 1)
	if err != nil {
		s.fault(fmt.Errorf("%w: %s: %w", errFailed, q.dag, err))
		return
	}
	s.mu.Lock()
	err = q.judge(page, s.editions[response.Release])
	s.mu.Unlock()
	if err != nil {
		s.fault(fmt.Errorf("%w; release %s answered %s %v with %v", err, response.Release, q.dag, q.params, page))
	}
}

func (s *soak) write(random *rand.Rand) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.send(tables[random.IntN(len(tables))], (*author).nextBatch, random.IntN(2) == 0)
}

// send makes a batch, and gives it to a node or else straight to Kafka, with tombstones for deletes.
func (s *soak) send(table string, compose func(*author) []update, straight bool) {
	s.mu.Lock()
	batch := compose(s.authors[table])
	s.mu.Unlock()
	var lines []any
	var messages []*kgo.Record
	for _, u := range batch {
		u.line = inColumn(u.line, titleColumn, s.servedColumn)
		m := &kgo.Record{Topic: table, Key: []byte(u.key), Value: u.line}
		if text := string(u.line); strings.Contains(text, `"delete"`) && !strings.Contains(text, `"other"`) {
			m.Value = nil
		}
		lines, messages = append(lines, u.line), append(messages, m)
	}
	var err error
	if straight {
		err = s.producer.ProduceSync(s.Context(), messages...).FirstErr()
	} else {
		err = s.writer.Update(s.Context(), table, lines...)
	}
	s.count("updates", len(batch))
	if err != nil {
		s.fault(fmt.Errorf("%w: updating %s: %w", errFailed, table, err))
	}
}

var faults = []error{errWrong, errLost, errReturned, errFailed}

// fault fails the test, which ends after the event in progress.
func (s *soak) fault(err error) {
	const mostShown = 5
	for _, kind := range faults {
		if errors.Is(err, kind) && s.count(kind.Error(), 1) <= mostShown {
			s.Error(err)
		}
	}
}
