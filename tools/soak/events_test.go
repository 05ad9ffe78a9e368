package soak

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// events come in a new order each round. The first swaps give a rollback something to undo.
var events = []func(*soak){
	(*soak).rebuild,
	func(s *soak) { s.rollBack(); s.killAndRestart() }, // the kill meets the swap
	(*soak).rebuildAsOf,
	func(s *soak) { s.flood(); s.killAndRestart() }, // it meets a fold, or starts from the checkpoint
	(*soak).snapshot,
	(*soak).rollBack,
	func(s *soak) { s.killAndRestart(); s.killAndRestart() }, // perhaps while it catches up
}

func releaseName(number int) string { return fmt.Sprintf("%06d", number) }

func (s *soak) release() string { return releaseName(len(s.editions)) }

// publish runs a command that makes the next release, from some edition of the source.
func (s *soak) publish(figure string, edition int, args ...string) {
	s.mu.Lock()
	s.editions[releaseName(len(s.editions)+1)] = edition
	s.mu.Unlock()
	s.run(edition, args)
	s.count(figure, 1)
}

func (s *soak) build(flags ...string) {
	edition := len(s.editions) + 1
	s.columns[edition] = s.configColumn
	for table, states := range s.source {
		var lines strings.Builder
		for _, rows := range states {
			for _, r := range rows.in(edition) {
				fmt.Fprintf(&lines, "%s\n", inColumn(must(json.Marshal(r)), titleColumn, s.configColumn))
			}
		}
		s.project.Write(table+".jsonl", lines.String())
	}
	s.publish("builds", edition, append([]string{"build"}, flags...)...)
}

// rebuild builds from an old export, so that the nodes must replay all that came after.
func (s *soak) rebuild() { s.build("--keep-updates") }

func (s *soak) rebuildAsOf() { s.build("--as-of", s.exportSource().Format(time.RFC3339Nano)) }

// exportSource makes the model the source of later builds.
func (s *soak) exportSource() time.Time {
	s.writing.Lock()
	defer s.writing.Unlock()
	for table, a := range s.authors {
		s.source[table] = a.current()
	}
	return time.Now()
}

func (s *soak) rollBack() {
	previous := releaseName(len(s.editions) - 1)
	s.publish("rollbacks", s.editions[previous], "rollback", "--to", previous)
}

func (s *soak) snapshot() { s.publish("snapshots", s.editions[s.release()], "snapshot") }

// flood sends more vectors and titles than a node keeps unfolded.
func (s *soak) flood() {
	const batchesAtOnce = 100
	many := func(a *author) (all []update) {
		for range batchesAtOnce {
			all = append(all, a.nextBatch()...)
		}
		return all
	}
	for _, table := range slices.Concat(slices.Repeat([]string{items}, 28), slices.Repeat([]string{vectors}, 4)) {
		s.writing.Lock()
		s.send(table, many, true)
		s.writing.Unlock()
		time.Sleep(writeEvery)
	}
	time.Sleep(time.Second)
}

// killAndRestart spares the first replica of each shard. One start in four has lost its data_dir.
func (s *soak) killAndRestart() {
	victim := shards + s.random.IntN(len(s.nodes)-shards)
	time.Sleep(time.Duration(s.random.IntN(700)) * time.Millisecond)
	s.nodes[victim].Kill()
	s.count("kills", 1)
	if s.random.IntN(4) == 0 {
		s.dataDirs[victim] = s.TempDir()
	}
	s.nodes[victim] = s.launch(victim)
}

func (s *soak) launch(node int) *testbin.Server {
	return s.project.Launch("--shard", strconv.Itoa(node%shards), "--data-dir", s.dataDirs[node])
}
