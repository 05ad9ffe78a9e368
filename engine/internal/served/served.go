// Package served writes the served log: a line of JSON for each sampled request, in files or a topic.
// No request waits for it. What it cannot write, it drops and counts. Lines are numbered, and a last one closes
// the log, so that its reader can tell what is missing, also after a kill.
package served

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
)

const (
	mostWaitingLines, mostWaitingBytes = 16 << 10, 32 << 20
	mostBatchLines                     = 500

	// closingTime is how long Close goes on writing what is waiting.
	closingTime = 2 * time.Second

	// A sync for each write would hold up those of the update log, on the same disk.
	syncEvery = time.Second
)

// sink is where lines go. One goroutine uses it.
type sink interface {
	// write takes lines that end in a newline, and tells how many of the first it has written.
	write(ctx context.Context, lines [][]byte) (int, error)
	// sync makes what has been written survive a loss of power.
	sync() error
	close()
}

// Log is safe for concurrent use.
type Log struct {
	sink        sink
	longestLine int
	logger      *slog.Logger
	warning     rate.Sometimes

	writer   string       // names this run of the node
	sequence atomic.Int64 // of the last request that was picked

	waiting          chan []byte
	waitingBytes     atomic.Int64
	written, dropped atomic.Int64

	stop, ended chan struct{}
	abandon     context.CancelFunc
}

// Open starts the log that a config describes. It makes no file or connection until there is a line.
func Open(cfg *config.Config, logger *slog.Logger) (*Log, error) {
	if cfg.ServedLog.Topic == "" {
		to := newFiles(cfg.ServedDir(), int64(cfg.ServedLog.Bytes))
		return start(to, min(cfg.ServedLog.Bytes, mostWaitingBytes), logger), nil
	}
	to, err := openTopic(cfg.Kafka, cfg.ServedLog.Topic)
	if err != nil {
		return nil, err
	}
	return start(to, longestMessage, logger), nil
}

func start(to sink, longestLine int, logger *slog.Logger) *Log {
	ctx, abandon := context.WithCancel(context.Background())
	l := &Log{
		sink: to, longestLine: longestLine, logger: logger, warning: rate.Sometimes{Interval: time.Minute},
		writer: rand.Text()[:12], waiting: make(chan []byte, mostWaitingLines),
		stop: make(chan struct{}), ended: make(chan struct{}), abandon: abandon,
	}
	go l.run(ctx)
	return l
}

// Add logs a result that was picked for the log, and keeps none of its memory.
func (l *Log) Add(dag string, r *query.Result) {
	sequence := l.sequence.Add(1)
	if r.Logged.Lost || len(l.waiting) == cap(l.waiting) || l.waitingBytes.Load() >= mostWaitingBytes {
		l.dropped.Add(1)
		return
	}
	line := r.AppendLogLine(make([]byte, 0, 4<<10), dag)
	line = l.endLine(line[:len(line)-len("}")], sequence)
	if len(line) > l.longestLine {
		l.dropped.Add(1)
		return
	}
	select {
	case l.waiting <- line:
		l.waitingBytes.Add(int64(len(line)))
	default:
		l.dropped.Add(1)
	}
}

// endLine appends the keys by which a reader finds the lines that are missing.
func (l *Log) endLine(line []byte, sequence int64) []byte {
	line = append(append(line, `,"writer":"`...), l.writer...)
	return append(strconv.AppendInt(append(line, `","sequence":`...), sequence, 10), "}\n"...)
}

// Counts returns how many requests have been written and dropped.
func (l *Log) Counts() (written, dropped int64) { return l.written.Load(), l.dropped.Load() }

// Close writes what is waiting, unless that takes long.
func (l *Log) Close() {
	timer := time.AfterFunc(closingTime, l.abandon)
	close(l.stop)
	<-l.ended
	timer.Stop()
	l.abandon()
}

func (l *Log) run(ctx context.Context) {
	defer close(l.ended)
	defer l.sink.close()
	defer l.sync()
	defer func() { l.dropped.Add(int64(len(l.waiting))) }()
	tick := time.NewTicker(syncEvery)
	defer tick.Stop()
	for ctx.Err() == nil {
		select {
		case line := <-l.waiting:
			l.writeFrom(ctx, line)
		case <-tick.C:
			l.sync()
		case <-l.stop:
			if len(l.waiting) == 0 {
				l.writeClosing(ctx)
				return
			}
		}
	}
}

func (l *Log) writeClosing(ctx context.Context) {
	last := l.sequence.Load()
	if last == 0 {
		return
	}
	line := fmt.Appendf(nil, `{"time":%q,"closed":true`, time.Now().UTC().Format(time.RFC3339Nano))
	if _, err := l.sink.write(ctx, [][]byte{l.endLine(line, last)}); err != nil {
		l.logger.Warn("the served log cannot be closed", "error", err)
	}
}

func (l *Log) sync() {
	if err := l.sink.sync(); err != nil {
		l.warning.Do(func() { l.logger.Warn("the served log cannot be synced", "error", err) })
	}
}

// writeFrom writes a line with those that wait behind it.
func (l *Log) writeFrom(ctx context.Context, first []byte) {
	lines := [][]byte{first}
	for len(lines) < mostBatchLines && len(l.waiting) > 0 {
		lines = append(lines, <-l.waiting)
	}
	written, err := l.sink.write(ctx, lines)
	for _, line := range lines {
		l.waitingBytes.Add(-int64(len(line)))
	}
	l.written.Add(int64(written))
	l.dropped.Add(int64(len(lines) - written))
	if err != nil {
		l.warning.Do(func() { l.logger.Warn("the served log is dropping pages", "error", err) })
	}
}
