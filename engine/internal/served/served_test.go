package served

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
)

var quiet = slog.New(slog.DiscardHandler)

func result(traceID string) *query.Result {
	return &query.Result{TraceID: traceID, Logged: new(query.Logged)}
}

func contents(t *testing.T, dir string) (text string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "2*.jsonl"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text += string(data)
	}
	return text
}

func TestFilesKeepTheNewestLinesWithinTheBound(t *testing.T) {
	const bound = 4000
	dir, random, all := t.TempDir(), rand.New(rand.NewPCG(1, 1)), ""
	foreign := filepath.Join(dir, "0-notes.jsonl")
	if err := os.WriteFile(foreign, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	f := newFiles(dir, bound)
	for round := range 100 {
		if round%30 == 0 {
			f = newFiles(dir, bound) // a restart
		}
		var lines [][]byte
		for i := range 1 + random.IntN(8) {
			lines = append(lines, fmt.Appendln(nil, round, i, strings.Repeat("x", random.IntN(300))))
			all += string(lines[i])
		}
		if n, err := f.write(t.Context(), lines); n != len(lines) || err != nil {
			t.Fatal(n, err)
		}
		kept := contents(t, dir)
		if len(kept) > bound || len(kept) < min(len(all), bound*3/4) || !strings.HasSuffix("\n"+all, "\n"+kept) {
			t.Fatalf("round %d keeps %d of %d bytes:\n%s", round, len(kept), len(all), kept)
		}
	}
	if _, err := os.Stat(foreign); err != nil {
		t.Errorf("a file of the user's is gone: %v", err)
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if _, err := f.write(t.Context(), [][]byte{[]byte("\n")}); err != nil || contents(t, dir) != "\n" {
		t.Errorf("after the folder was moved away: %v", err)
	}
}

// stalled is a sink that takes nothing until it is released.
type stalled struct{ released chan struct{} }

func (s stalled) write(_ context.Context, lines [][]byte) (int, error) {
	<-s.released
	return len(lines), nil
}

func (stalled) sync() error { return nil }

func (stalled) close() {}

func TestNoRequestWaitsForAStalledSink(t *testing.T) {
	const added = mostWaitingLines + 2*mostBatchLines
	to := stalled{make(chan struct{})}
	l := start(to, 1000, quiet)
	for range added {
		l.Add("feed", result("id"))
	}
	if written, dropped := l.Counts(); written != 0 || dropped < mostBatchLines {
		t.Errorf("%d written and %d dropped while it stalled", written, dropped)
	}
	close(to.released)
	l.Close()
	if written, dropped := l.Counts(); written+dropped != added || written == 0 {
		t.Errorf("%d written and %d dropped, of %d", written, dropped, added)
	}
}

func TestWhatCannotBeWrittenIsCounted(t *testing.T) {
	cfg := &config.Config{DataDir: t.TempDir(), ServedLog: config.ServedLog{Bytes: 500}}
	add := func(results ...*query.Result) (written, dropped int64) {
		l, err := Open(cfg, quiet)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range results {
			l.Add("feed", r)
		}
		l.Close()
		return l.Counts()
	}
	lost := &query.Result{Logged: &query.Logged{Lost: true}}
	if written, dropped := add(result(strings.Repeat("long", 200)), lost, result("fits")); written != 1 || dropped != 2 {
		t.Errorf("%d written and %d dropped", written, dropped)
	}
	cfg.DataDir = os.DevNull
	if written, dropped := add(result("a"), result("b")); written != 0 || dropped != 2 {
		t.Errorf("with no folder, %d written and %d dropped", written, dropped)
	}
}

// syncCounter counts the files and folders that are synced.
type syncCounter struct {
	*files
	synced atomic.Int64
}

func (s *syncCounter) sync() error {
	pending := len(s.unsynced)
	err := s.files.sync()
	if err == nil {
		s.synced.Add(int64(pending))
	}
	return err
}

func TestFilesAreSyncedEachSecondAndAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := &syncCounter{files: newFiles(t.TempDir(), 1<<20)}
		l := start(to, 1000, quiet)
		l.Add("feed", result("a"))
		l.Add("feed", result("b"))
		time.Sleep(3*syncEvery + syncEvery/2)
		running := to.synced.Load()
		l.Add("feed", result("c"))
		l.Close()
		if closed := to.synced.Load(); running != 2 || closed != 3 {
			t.Errorf("%d syncs and then %d, want the file and its folder, and then the file", running, closed)
		}
	})
}
