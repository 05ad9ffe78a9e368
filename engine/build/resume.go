package build

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// recipe is all that decides a table's parts, but for the clock.
type recipe struct {
	Program string
	Schema  table.Schema
	Options source.Options
	Limits  limits.Limits
	Parts   int
	Files   []fileState
}

func (j *tableJob) recipe() recipe {
	r := recipe{
		Program: program(), Schema: j.next.Schema, Options: j.next.Options, Limits: j.config.Limits,
		Parts: j.parts,
	}
	for _, f := range j.files {
		r.Files = append(r.Files, stateOf(f))
	}
	return r
}

func (r recipe) digest() (string, error) {
	text, err := json.Marshal(r)
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}

// program tells versions of trawl apart.
func program() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	return info.Main.Version
}

// journal is how far the build of a table has come. A build writes it whole after its first
// part, and appends each later one.
type journal struct {
	Recipe string    // its digest
	Built  time.Time // the clock of the first attempt, so that all parts expire alike
	Read   source.Report
	Parts  []index.Written // in the store

	written bool // by this build
}

func journalName(table string) string { return "resume-" + table }

func (w *journal) load(notes store.Notes, table string) bool {
	return notes.GetAll(journalName(table), w, func(entry []byte) {
		var part addedPart
		if json.Unmarshal(entry, &part) == nil && part.Recipe == w.Recipe && part.Built.Equal(w.Built) {
			w.Parts = append(w.Parts, part.Part)
		}
	})
}

// addedPart says whose it is, as another build may have replaced the journal meanwhile.
type addedPart struct {
	Recipe string
	Built  time.Time
	Part   index.Written
}

func (w *journal) add(notes store.Notes, table string, part index.Written) error {
	w.Parts = append(w.Parts, part)
	if w.written {
		return notes.Append(journalName(table), addedPart{w.Recipe, w.Built, part})
	}
	w.written = true
	return notes.Put(journalName(table), w)
}

func (w *journal) missing(parts int) (numbers []int) {
	done := map[int]bool{}
	for _, part := range w.Parts {
		done[part.Number] = true
	}
	for number := range parts {
		if !done[number] {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// resume returns the work that an earlier build left and that still holds, or a fresh start.
func (j *tableJob) resume(ctx context.Context) (*journal, error) {
	r, name := j.recipe(), j.report.Name
	fresh := &journal{Recipe: j.next.Recipe, Built: time.Now().UTC()}
	var left journal
	switch {
	case !left.load(j.store.Notes(), name), slices.ContainsFunc(r.Files, fileState.isStream):
		return fresh, nil
	case left.Recipe != fresh.Recipe:
		j.Note("table %s starts over: its sources, its settings or trawl changed since the unfinished build", name)
		return fresh, nil
	case time.Since(left.Built) > store.KeepFor:
		j.Note("table %s starts over: the unfinished build is more than a day old", name)
		return fresh, nil
	}
	seen := map[int]bool{} // two builds may have resumed the same work at once
	left.Parts = slices.DeleteFunc(left.Parts, func(p index.Written) bool {
		repeated := seen[p.Number]
		seen[p.Number] = true
		return repeated || !j.intact(ctx, p.Files())
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	j.report.ResumedParts = len(left.Parts)
	j.Note("table %s resumes the build of %s: %d of %d parts are finished",
		name, left.Built.Format(time.RFC3339), len(left.Parts), r.Parts)
	return &left, nil
}
