package build

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

var seeds = flag.Uint64("seeds", 3, "how many runs TestCommandsFollowTheModel makes")

const modelConfig = `parts: 2
tables:
  items: {kind: kv, source: items.jsonl, key: %[1]s, on_conflict: %[3]s, ttl: {field: seen, after: 1h},
    fields: {n: {type: int, column: %[2]s}, m: int, seen: time}}
  stock: {kind: kv, source: stock.jsonl, key: %[1]s, on_conflict: %[3]s, version: m,
    fields: {n: {type: int, column: %[2]s}, m: int}}
  lists: {kind: kvv, source: lists.jsonl, key: %[1]s, on_conflict: %[3]s, value: v, score: %[2]s, fields: {m: int}}
  %[4]s: {kind: kv, key: %[1]s, fields: {n: {type: int, column: %[2]s}, m: int}}
`

var sourced = []string{"items", "stock", "lists"}

// naming is what a config calls the key's column, another column, and the table with no source.
type naming struct{ key, n, fed string }

type rowID struct{ key, value string }

// modelRow is a row, or an update of one. In stock, m is the version.
type modelRow struct {
	rowID
	op      string
	n, m    int
	expired bool
	updated bool // it is not as the source has it
}

func (r modelRow) line(names naming) string {
	line := map[string]any{names.key: r.key, "v": r.value, "_op": r.op}
	if r.op != "delete" {
		line[names.n] = r.n
	}
	if r.op != "patch" && (r.op != "delete" || r.m > 0) {
		line["m"] = r.m
	}
	if r.op == "" {
		line["seen"] = map[bool]string{false: "2999-01-01", true: "2001-01-01"}[r.expired]
	}
	return string(must(json.Marshal(line))) + "\n"
}

// modelTable is the plain model of a table.
type modelTable struct {
	rows    map[rowID]modelRow
	deleted map[rowID]int // versions, in stock
}

func (t modelTable) after(name string, updates []modelRow) modelTable {
	next := modelTable{map[rowID]modelRow{}, map[rowID]int{}}
	maps.Copy(next.rows, t.rows)
	maps.Copy(next.deleted, t.deleted)
	for _, u := range updates {
		old, exists := next.rows[u.rowID]
		u.updated = true
		switch version, wasDeleted := next.deleted[u.rowID]; {
		case name == "stock" && u.op == "delete" && (exists || u.m > 0):
			next.deleted[u.rowID] = max(version, old.m, u.m)
			delete(next.rows, u.rowID)
		case name == "stock" && (u.m < old.m || wasDeleted && u.m <= version):
		case u.op == "delete" || u.expired:
			delete(next.rows, u.rowID)
		case u.op == "":
			next.rows[u.rowID] = u
		case exists:
			old.n = u.n
			next.rows[u.rowID] = old
		}
	}
	return next
}

func (t modelTable) String() string {
	var rows []string
	for _, r := range t.rows {
		rows = append(rows, fmt.Sprintf("%s/%s:%d,%d", r.key, r.value, r.n, r.m))
	}
	return strings.Join(slices.Sorted(slices.Values(rows)), " ")
}

// published is a table in a release.
type published struct {
	modelTable
	source  map[rowID]modelRow
	held    int // of the updates under its name
	dropped int // of those, by --as-of
}

type modelRelease struct {
	naming
	tables map[string]published
}

type world struct {
	project
	random  *rand.Rand
	counter int // so that no value comes twice, and versions rise

	naming
	onConflict string
	sources    map[string]map[rowID]modelRow
	written    time.Time      // when the files were
	writtenAt  map[string]int // and how many updates each table had had by then

	updates  map[string][]modelRow
	releases map[int]modelRelease // that can be rolled back to
	latest   int
	logCopy  []byte
	refusal  string // the latest
	outcomes map[string]int
}

func (w *world) served(name string) modelTable {
	t := w.releases[w.latest].tables[name]
	return t.after(name, w.updates[name][t.held:])
}

func (w *world) withNode(options node.Options, use func(*node.Node)) {
	options.Config, options.Role = w.config(), node.OneShot
	n := must(node.Open(w.t.Context(), options))
	defer n.Close()
	use(n)
}

func (w *world) newRow(name string) modelRow {
	w.counter++
	r := modelRow{rowID: rowID{key: fmt.Sprint(w.random.IntN(12))}, n: w.counter, m: w.counter}
	if name == "lists" {
		r.rowID = rowID{fmt.Sprint(w.random.IntN(3)), fmt.Sprint(w.random.IntN(4))}
	}
	r.expired = name == "items" && w.random.IntN(8) == 0
	return r
}

func (w *world) update() {
	release := w.releases[w.latest]
	name := append(slices.Clone(sourced), release.fed)[w.random.IntN(4)]
	var batch string
	for range 1 + w.random.IntN(2) {
		u := w.newRow(name)
		switch dice := w.random.IntN(8); {
		case dice == 0:
			u.op, u.expired = "delete", false
		case dice == 1:
			u.op, u.expired, u.m = "delete", false, 0
		case dice < 4 && name == "stock":
			u.m = 0 // it comes late
		case dice < 4:
			u.op, u.expired = "patch", false
		}
		batch += u.line(release.naming)
		w.updates[name] = append(w.updates[name], u)
	}
	w.withNode(node.Options{}, func(n *node.Node) { must(n.Update(w.t.Context(), name, []byte(batch))) })
}

// write saves the config and every source.
func (w *world) write() {
	w.Write("trawl.yaml", fmt.Sprintf(modelConfig, w.key, w.n, w.onConflict, w.fed))
	for _, name := range sourced {
		var lines []string
		for _, r := range w.sources[name] {
			lines = append(lines, r.line(w.naming))
		}
		w.Write(name+".jsonl", strings.Join(slices.Sorted(slices.Values(lines)), ""))
		w.writtenAt[name] = len(w.updates[name])
	}
	w.written = time.Now()
	for _, name := range sourced {
		at := w.written.Add(-10 * time.Millisecond) // which the build allows for the clock of files
		must(0, os.Chtimes(filepath.Join(w.Dir, name+".jsonl"), at, at))
	}
}

func (w *world) changeSource() {
	name := sourced[w.random.IntN(len(sourced))]
	if r := w.newRow(name); w.random.IntN(4) == 0 {
		delete(w.sources[name], r.rowID)
	} else {
		w.sources[name][r.rowID] = r
	}
	w.write()
}

func (w *world) exportSources() {
	for _, name := range sourced {
		w.sources[name] = w.served(name).rows
	}
	w.write()
}

func (w *world) rename() {
	other := map[string]string{"id": "sku", "sku": "id", "n": "count", "count": "n", "fed": "feed", "feed": "fed"}
	name := []*string{&w.key, &w.n, &w.fed}[w.random.IntN(3)]
	*name = other[*name]
	w.write()
}

// liveSource returns the rows of a source that have not expired.
func (w *world) liveSource(name string) map[rowID]modelRow {
	rows := map[rowID]modelRow{}
	for id, r := range w.sources[name] {
		if !r.expired {
			rows[id] = modelRow{rowID: id, n: r.n, m: r.m}
		}
	}
	return rows
}

// rebuilt is what a build must leave, unless it is refused. A row that the source has left alone stays as it is
// served. Any other, and under --as-of every row, is the source's with the updates that are newer than the file.
func (w *world) rebuilt(name string, o Options) modelTable {
	served, before, source := w.served(name), w.releases[w.latest].tables[name].source, w.liveSource(name)
	first := max(w.writtenAt[name], w.releases[w.latest].tables[name].dropped)
	if o.Force || o.AsOf.Equal(w.written) {
		first = w.dropped(name, o)
	}
	newer := w.updates[name][first:]
	t := modelTable{source, nil}.after(name, newer)
	for id := range maps.Keys(union(served.rows, before, source, t.rows)) {
		r, exists := served.rows[id]
		newerVersion := name == "stock" && r.updated && source[id].n > 0 && r.m >= t.rows[id].m
		if o.AsOf.IsZero() && (before[id] == source[id] || newerVersion) {
			delete(t.rows, id)
			if exists {
				t.rows[id] = r
			}
		}
	}
	for id, version := range served.deleted {
		if r, exists := t.rows[id]; exists && r.m <= version {
			if o.Force {
				continue
			}
			delete(t.rows, id)
		}
		t.deleted[id] = max(t.deleted[id], version)
	}
	return t
}

// dropped counts the updates that no longer apply after a build.
func (w *world) dropped(name string, o Options) int {
	switch {
	case o.AsOf.IsZero():
		return w.releases[w.latest].tables[name].dropped
	case o.AsOf.Equal(w.written):
		return w.writtenAt[name]
	}
	return len(w.updates[name])
}

func union(all ...map[rowID]modelRow) map[rowID]modelRow {
	rows := map[rowID]modelRow{}
	for _, some := range all {
		maps.Copy(rows, some)
	}
	return rows
}

// rebuild reports whether the build published.
func (w *world) rebuild(kind string, o Options) bool {
	report, err := Run(w.t.Context(), w.config(), o)
	if err != nil {
		w.t.Log(err)
		w.refusal = err.Error()
		wantError(w.t, err, "Nothing was published; --force")
		want(w.t, w.current().Release, fmt.Sprint(w.latest))
		w.outcomes[kind+" refused"]++
		if fed := w.releases[w.latest].fed; w.fed != fed && !o.Force && w.random.IntN(2) == 0 {
			w.fed = fed
			w.write()
		}
		return false
	}
	w.outcomes[kind]++
	last, tables := w.releases[w.latest], map[string]published{}
	for _, name := range sourced {
		tables[name] = published{w.rebuilt(name, o), w.liveSource(name), len(w.updates[name]), w.dropped(name, o)}
	}
	fed := published{held: len(w.updates[w.fed])}
	if last.fed == w.fed {
		fed.modelTable = w.served(w.fed)
	} else if lost := w.served(last.fed); len(lost.rows) > 0 && !o.Force {
		w.t.Fatalf("renaming table %s lost %v", last.fed, lost)
	}
	tables[w.fed] = fed
	w.latest = int(report.Release)
	w.releases[w.latest] = modelRelease{w.naming, tables}
	return true
}

// nightly is the routine of the manual, which no table with a source should refuse.
func (w *world) nightly() {
	w.fed = w.releases[w.latest].fed
	w.exportSources()
	w.update()
	if !w.rebuild("nightly", Options{AsOf: w.written}) && !strings.Contains(w.refusal, "a rollback had taken") {
		w.t.Fatal("a build from a fresh export was refused")
	}
}

// republished notes a release, if one was published, that serves the same as another.
func (w *world) republished(release int) {
	w.latest = w.current().Release
	w.releases[w.latest] = w.releases[release]
}

func (w *world) takeSnapshot() {
	w.withNode(node.Options{}, func(n *node.Node) { must(n.Snapshot(w.t.Context())) })
	w.republished(w.latest)
}

func (w *world) rollBack() {
	kept := slices.Sorted(maps.Keys(w.releases))
	if to := kept[w.random.IntN(len(kept))]; to != w.latest {
		must(Rollback(w.t.Context(), w.config(), nil, to, true))
		w.republished(to)
	}
}

func (w *world) collect() {
	must(GC(w.t.Context(), w.config(), time.Now().Add(2*store.KeepFor)))
	kept := must(w.store.Releases(w.t.Context()))
	maps.DeleteFunc(w.releases, func(n int, _ modelRelease) bool { return !slices.Contains(kept, n) })
}

// restore takes a snapshot, and goes on from the store and an older copy of the log, or none.
func (w *world) restore() {
	w.takeSnapshot()
	w.loseLog()
	if w.logCopy != nil {
		w.Write(must(filepath.Rel(w.Dir, w.logPath())), string(w.logCopy))
		w.logCopy = nil
	}
	w.withNode(node.Options{AcceptLoss: true}, func(n *node.Node) { must(n.PublishLoss(w.t.Context(), nil)) })
	w.republished(w.latest)
	w.releases = map[int]modelRelease{w.latest: w.releases[w.latest]}
	w.write()
}

func (w *world) logPath() string { return filepath.Join(w.config().DataDir, "updates.log") }

func (w *world) step() {
	actions := []struct {
		name   string
		weight int
		do     func()
	}{
		{"update", 12, w.update},
		{"change a source", 5, w.changeSource},
		{"rename", 2, w.rename},
		{"on_conflict", 1, func() { w.onConflict = []string{"refuse", "source"}[w.random.IntN(2)]; w.write() }},
		{"step the clock", 1, func() { w.stepClock(sourced[w.random.IntN(len(sourced))]) }},
		{"build", 6, func() { w.rebuild("plain", Options{}) }},
		{"build as of the files", 1, func() { w.rebuild("as-of", Options{AsOf: w.written}) }},
		{"build as of now", 2, func() { w.rebuild("now", Options{AsOf: time.Now()}) }},
		{"undo the updates", 1, func() { w.rebuild("forced", Options{AsOf: time.Now(), Force: true}) }},
		{"nightly", 1, w.nightly},
		{"snapshot", 3, w.takeSnapshot},
		{"rollback", 2, w.rollBack},
		{"gc", 2, w.collect},
		{"copy the log", 1, func() { w.logCopy, _ = os.ReadFile(w.logPath()) }},
		{"restore", 1, w.restore},
	}
	for {
		if a := actions[w.random.IntN(len(actions))]; w.random.IntN(12) < a.weight {
			w.t.Log(a.name)
			a.do()
			return
		}
	}
}

func (w *world) verify() {
	release := w.releases[w.latest]
	w.withNode(node.Options{}, func(n *node.Node) {
		for name := range release.tables {
			var out strings.Builder
			must(0, n.Export(w.t.Context(), name, &out))
			got := modelTable{rows: map[rowID]modelRow{}}
			for line := range strings.Lines(out.String()) {
				var columns map[string]any
				must(0, json.Unmarshal([]byte(line), &columns))
				r := modelRow{rowID: rowID{key: columns[release.key].(string)}}
				r.value, _ = columns["v"].(string)
				r.n, r.m = int(columns[release.n].(float64)), int(columns["m"].(float64))
				if seen, _ := columns["seen"].(string); !strings.HasPrefix(seen, "2001") {
					got.rows[r.rowID] = r
				}
			}
			if model := w.served(name); got.String() != model.String() {
				w.t.Fatalf("table %s\n  holds %v\n  want  %v", name, got, model)
			}
		}
	})
}

// Every command is either refused or leaves exactly the model's rows.
func TestCommandsFollowTheModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			dir := testbin.New(t, nil)
			w := &world{
				project: project{dir, t, must(store.Open(t.Context(), filepath.Join(dir.Dir, "store"), ""))},
				random:  rand.New(rand.NewPCG(seed, 0)), naming: naming{"id", "n", "fed"}, onConflict: "refuse",
				sources: map[string]map[rowID]modelRow{}, writtenAt: map[string]int{},
				updates: map[string][]modelRow{}, releases: map[int]modelRelease{}, outcomes: map[string]int{},
			}
			for _, name := range sourced {
				w.sources[name] = map[rowID]modelRow{}
				for range 20 {
					r := w.newRow(name)
					w.sources[name][r.rowID] = r
				}
			}
			w.write()
			w.rebuild("first", Options{})
			w.claim()
			for i := 0; i < 120 && !t.Failed(); i++ {
				w.step()
				w.verify()
			}
			t.Log(w.outcomes)
			if w.outcomes["plain"] == 0 {
				t.Errorf("no plain build was published: %v", w.outcomes)
			}
		})
	}
}
