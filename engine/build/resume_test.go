package build

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

// made describes tables by what must not depend on how they were built.
func (p project) made(report *Report) (text string) {
	for _, t := range report.Tables {
		stored := p.current().Tables[t.Name]
		t.Seconds = 0
		t.ResumedParts = 0
		stored.Built = time.Time{}
		text += fmt.Sprintln(t, stored.Schema.Dim, stored.SourceRows, stored.Parts)
	}
	return strings.ReplaceAll(text+fmt.Sprint(report.Warnings), p.Dir+"/", "")
}

func (p project) modified(o store.Object) time.Time {
	return must(os.Stat(filepath.Join(p.Dir, "store", o.Name()))).ModTime()
}

func TestAKilledBuildResumes(t *testing.T) {
	p, straight := newProject(t), newProject(t)
	for _, each := range []project{p, straight} {
		each.Write("trawl.yaml", "parts: 32\n"+strings.Replace(twoTables, "t.csv,", "t.csv, max_bad_rows: 1,",
			1)+"  z: {kind: kv, key: id, source: z.csv}\n")
		each.Write("t.csv", prices(50_000)+"7,1\n8,cheap\n")
	}
	// Nobody writes to this pipe, so the build cannot finish before it is killed.
	if err := syscall.Mkfifo(filepath.Join(p.Dir, "z.csv"), 0o666); err != nil {
		t.Fatal(err)
	}
	var lists, prices journal
	building := testbin.Start(t, p.Command("build"))
	building.Await(func() bool { return prices.load(p.store.Notes(), "t") && len(prices.Parts) > 1 })
	building.Kill()
	lists.load(p.store.Notes(), "l")
	prices.load(p.store.Notes(), "t")
	want(t, p.current().Release, "0")

	os.Remove(filepath.Join(p.Dir, "z.csv"))
	p.Write("z.csv", "id\n1\n")
	straight.Write("z.csv", "id\n1\n")
	p.Write("store/"+store.ObjectOf(prices.Parts[0].Part).Name(), "damaged")
	kept := store.ObjectOf(prices.Parts[1].Part)
	written := p.modified(kept)

	var report Report
	p.JSON(&report, "build")
	want(t, []int{report.Tables[0].ResumedParts, report.Tables[1].ResumedParts, report.Tables[2].ResumedParts},
		fmt.Sprint([]int{32, len(prices.Parts) - 1, 0}))
	want(t, p.modified(kept), written.String())
	want(t, p.current().Tables["t"].Built, prices.Built.String())
	want(t, p.made(&report), straight.made(straight.build(Options{})))
	p.Run("verify")
	want(t, must(filepath.Glob(filepath.Join(p.Dir, "store/tmp/*.json"))), "[]")
}

func TestOnlyTheSameWorkIsResumed(t *testing.T) {
	const changed = "table l starts over: its sources, its settings or trawl changed"
	for name, c := range map[string]struct {
		change func(project)
		says   string
	}{
		"nothing":    {func(project) {}, "1 of 1 parts are finished"},
		"schema":     {func(p project) { p.edit("value: v,", "value: v, keep: 1,") }, changed},
		"where":      {func(p project) { p.edit("value: v,", `value: v, where: "v != 'a'",`) }, changed},
		"parts":      {func(p project) { p.edit("tables:", "parts: 2\ntables:") }, changed},
		"more files": {func(p project) { p.Write("l2.csv", "k,v\nw,a\n"); p.edit("l.csv", "l*.csv") }, changed},
		"content, with its size and time kept": {func(p project) {
			path := filepath.Join(p.Dir, "l.csv")
			was := must(os.Stat(path)).ModTime()
			p.Write("l.csv", "k,v\nu,x\nu,y\nu,z\n")
			if err := os.Chtimes(path, was, was); err != nil {
				p.t.Fatal(err)
			}
		}, changed},
		"a day": {func(p project) {
			var work journal
			p.store.Notes().Get(journalName("l"), &work)
			work.Built = work.Built.Add(-store.KeepFor)
			if err := p.store.Notes().Put(journalName("l"), work); err != nil {
				p.t.Fatal(err)
			}
		}, "more than a day old"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.Write("t.csv", "id,price\na,cheap\n")
			p.Refused([]string{"build"}, "cheap")
			p.Write("t.csv", prices(4))
			c.change(p)
			if result := p.Run("build"); !strings.Contains(result.Stderr, c.says) ||
				strings.Contains(result.Stdout, "resumed_parts") != (name == "nothing") {
				t.Errorf("the next build should say %q:\n%s%s", c.says, result.Stderr, result.Stdout)
			}
		})
	}
}

func TestTheJournalIsWrittenOnceAndThenGrows(t *testing.T) {
	p := newProject(t)
	path := filepath.Join(p.Dir, "store/tmp", "trawl-note-"+journalName("t")+".json")
	work := journal{Recipe: "r", Built: time.Now().UTC()}
	var first os.FileInfo
	const parts = 100
	for number := range parts {
		var part index.Written
		part.Number = number
		if err := work.add(p.store.Notes(), "t", part); err != nil {
			t.Fatal(err)
		}
		if now := must(os.Stat(path)); first == nil {
			first = now
		} else if !os.SameFile(first, now) || now.Size() > int64(number+1)*2*first.Size() {
			t.Fatalf("part %d rewrote the journal, which has %d bytes", number, now.Size())
		}
	}
	if err := os.Truncate(path, must(os.Stat(path)).Size()-20); err != nil { // as by a crash
		t.Fatal(err)
	}
	var left journal
	want(t, left.load(p.store.Notes(), "t"), "true")
	want(t, left.missing(parts), fmt.Sprint([]int{parts - 1}))
}
