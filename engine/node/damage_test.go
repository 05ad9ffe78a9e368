package node

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

// mappedFixture returns a table of several pages, and the path of its part.
func mappedFixture(t *testing.T) (*fixture, string) {
	csv := "id,name,note\n"
	for i := range 500 {
		csv += fmt.Sprintf("%d,the row whose number is %[1]d,note %[1]d\n", i)
	}
	f := newFixture(t, "tables: {t: {kind: kv, source: t.csv, key: id, fields: {name: string, note: text}, invert: [note]}}", csv)
	return f, f.path("store/objects/" + f.table("t").held[0].Checksum)
}

func (f *fixture) expectFailure(what string, err error, words string) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		f.t.Errorf("%s gave %v, want %q", what, err, words)
	}
}

func TestAPartCutShortWhileMappedFailsItsReadersAlone(t *testing.T) {
	t.Parallel()
	f, path := mappedFixture(t)
	const (
		inAnOperator = `{"nodes": [{"id": "out", "op": "search", "table": "t", "where": "t.name == 'the row whose number is 499'", "limit": 1}]}`
		inTheAnswer  = `{"nodes": [{"id": "out", "op": "items", "ids": ["499"]}], "fields": ["t.name"]}`
	)
	f.update("t", `{"id": "new", "name": "n"}`)
	whole := must(os.ReadFile(path))
	f.check(os.Truncate(path, 0))
	for _, dag := range []string{inAnOperator, inTheAnswer} {
		_, err := f.ask(dag)
		f.expectFailure(dag, err, "cut short")
	}
	f.expectFailure("an export", f.Export(t.Context(), "t", io.Discard), "cut short")
	f.expectFailure("a fold", f.compactor.fold(t.Context(), f.table("t")), "cut short")
	_, err := f.Update(t.Context(), "t", []byte(`{"id": "499", "_op": "patch"}`)) // which compares the texts
	f.expectFailure("a patch", err, "cut short")

	f.check(os.WriteFile(path, whole, 0o666))
	f.update("t", `{"id": "newer", "name": "n"}`)
	f.fold("t")
	if got, err := f.ask(inAnOperator); err != nil || len(got) != 1 {
		t.Errorf("with the file back, got %v, %v", got, err)
	}
}

func TestAFoldDoesNotCopyDamageUnderFreshChecksums(t *testing.T) {
	t.Parallel()
	f, path := mappedFixture(t)
	f.update("t", `{"id": "new", "name": "n"}`)
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	defer file.Close()
	must(file.WriteAt([]byte("X"), int64(bytes.Index(must(os.ReadFile(path)), []byte("whose")))))
	f.expectFailure("a fold", f.compactor.fold(t.Context(), f.table("t")), "has changed since it was opened")
	f.eventually("an unready node", func() bool { return f.Ready() != nil })
	f.expectFailure("readiness", f.Ready(), "has changed since it was opened")
}

func TestFoldsGoOnAfterTheCheckpointsAreRemoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pricesConfig+"parts: 4\n", "id,price\na,1")
	for _, key := range strings.Split("bcdefg", "") {
		f.update("t", fmt.Sprintf(`{"id": %q, "price": 2}`, key))
		f.fold("t")
		f.check(os.RemoveAll(f.path("data/checkpoints")))
	}
	f.expectRows("t", "a price:1, b price:2, c price:2, d price:2, e price:2, f price:2, g price:2")
}
