package soak

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func init() {
	events = append(events, (*soak).rename, (*soak).expireRows, (*soak).stepClock, (*soak).collect, (*soak).restore)
}

// The field title of items is read from one of two columns.
const titleColumn, otherColumn = "title", "name"

func (s *soak) check(err error) {
	if err != nil {
		s.Fatal(err)
	}
}

// inColumn gives the titles in some JSON another column.
func inColumn(text []byte, from, to string) []byte {
	member := func(column string) []byte { return []byte(strconv.Quote(cmp.Or(column, titleColumn)) + ":") }
	return bytes.ReplaceAll(text, member(from), member(to))
}

// rename builds from a source whose titles lie in the other column. Earlier updates still use the old one.
func (s *soak) rename() {
	from := cmp.Or(s.configColumn, titleColumn)
	s.configColumn = map[string]string{titleColumn: otherColumn, otherColumn: titleColumn}[from]
	config := string(must(os.ReadFile(filepath.Join(s.project.Dir, "trawl.yaml"))))
	s.project.Write("trawl.yaml", strings.Replace(config, "column: "+from, "column: "+s.configColumn, 1))
	s.rebuild()
	s.count("renames", 1)
}

// run publishes a release. If that changes the column of titles, the writers change with it.
func (s *soak) run(edition int, args []string) {
	column := s.columns[edition]
	if cmp.Or(column, titleColumn) == cmp.Or(s.servedColumn, titleColumn) {
		s.project.Run(args...)
		return
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	s.project.Run(args...)
	testbin.Settle(s.nodes, s.release())
	s.servedColumn = column
}

// expireRows gives some items a time that is past their ttl.
func (s *soak) expireRows() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.send(items, func(a *author) []update {
		a.batch = nil
		for range changesPerBatch {
			key := strconv.Itoa(a.window + a.IntN(movingKeys))
			a.write(key, map[string]any{"_op": "patch", "id": key, "seen": "2001-01-01"}, nil)
		}
		return a.batch
	}, false)
	s.count("expired_batches", 1)
}

// stepClock sends a batch from a producer whose clock is a day ahead.
func (s *soak) stepClock() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	batch := s.authors[vectors].nextBatch()
	s.mu.Unlock()
	var records []*kgo.Record
	ahead := time.Now().Add(24 * time.Hour)
	for _, u := range batch {
		records = append(records, &kgo.Record{Topic: vectors, Key: []byte(u.key), Value: u.line, Timestamp: ahead})
	}
	s.check(s.producer.ProduceSync(s.Context(), records...).FirstErr())
	s.count("clock_steps", 1)
}

// collect runs gc on a store whose files are all two days old.
func (s *soak) collect() {
	old := time.Now().Add(-48 * time.Hour)
	s.check(filepath.WalkDir(filepath.Join(s.project.Dir, "store"), func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, os.Chtimes(path, old, old))
	}))
	s.project.Run("gc")
	s.project.Run("verify", "--all")
	s.count("gcs", 1)
}

// restore puts a backup in the place of the store, and starts a replica of each shard from that alone.
func (s *soak) restore() {
	s.snapshot()
	testbin.Settle(s.nodes, s.release())
	store := filepath.Join(s.project.Dir, "store")
	s.check(os.CopyFS(store+".backup", os.DirFS(store)))
	s.check(os.Rename(store, store+".lost"))
	s.check(os.Rename(store+".backup", store))
	s.check(os.RemoveAll(store + ".lost"))
	for node := shards; node < 2*shards; node++ {
		s.nodes[node].Kill()
		s.dataDirs[node] = s.TempDir()
		s.nodes[node] = s.launch(node)
	}
	s.count("restores", 1)
}
