package source

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/table"
)

// folderWith makes files from words such as in/a.csv and, with the content, in/b.csv<text. A bare file has one row.
func folderWith(t *testing.T, files string) string {
	dir := t.TempDir()
	for file := range strings.FieldsSeq(files) {
		name, text, given := strings.Cut(file, "<")
		if !given {
			text = "id\n" + filepath.Base(name) + "\n"
		}
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestOnlyFinishedFilesAreRead(t *testing.T) {
	const databricks = `in/_started_1 in/_committed_1<{"added":["p-tid-1-a.csv"],"removed":["old.csv"]} in/old.csv ` +
		`in/p-tid-1-a.csv in/p-tid-1-retry.csv in/_started_2 in/p-tid-2-a.csv in/p-tid-3-vacuumed.csv`
	for _, c := range []struct{ files, source, want string }{
		{"in/a.csv in/b.csv<", "in", "!0 bytes"},
		{"in/a.jsonl<", "in/*", "!0 bytes"},
		{"a.csv b.csv<", "a.csv b.csv", "!0 bytes"},
		{"in/d=1/a.csv in/d=1/b.csv< in/_SUCCESS<", "in", "a.csv"},
		{"in/a.csv in/b.csv._COPYING_", "in", "!still being written"},
		{"in/a.csv in/_temporary/0/b.csv", "in", "!_temporary"},
		{"in/d=1/a.csv in/_temporary/0/b.csv", "in/*/*.csv", "!_temporary"},
		{"in/part-0.csv in/_temporary/0/b.csv", "in/part-0.csv", "!_temporary"},
		{"in/a.csv in/_temporary/0/b.csv", "in/a.csv", "a.csv"},
		{databricks, "in", "p-tid-1-a.csv p-tid-3-vacuumed.csv"},
		{databricks, "in/*tid-2*", "!Databricks"},
		{"t/_delta_log/0.json t/d=1/a.parquet", "t/*/*.parquet", "!Delta Lake"},
		{"t/_delta_log/0.json t/d=1/a.parquet", "t/d=1", "!Delta Lake"},
		{"t/.hoodie/x t/a.parquet", "t/*.parquet", "!Hudi"},
		{"t/metadata/00001-x.metadata.json t/data/d=1/a.parquet", "t/data", "!Iceberg"},
		{"t/metadata/notes.json t/data/a.csv", "t/data", "a.csv"},
	} {
		files, err := List(folderWith(t, c.files), strings.Fields(c.source)...)
		var ids []string
		if err == nil {
			_, err = Input{Files: files, Limits: limits.Default()}.Rows(t.Context(), kv(""), func(r *table.Row, _ Origin) error {
				ids = append(ids, strings.Clone(r.Key))
				return nil
			})
		}
		if word, refused := strings.CutPrefix(c.want, "!"); refused {
			expectError(t, err, word)
		} else if err != nil || strings.Join(ids, " ") != c.want {
			t.Errorf("%s: got %q, error %v", c.files, ids, err)
		}
	}
}

func TestAFileThatIsBeingWrittenIsRefused(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, "a.csv")
	writer, err := os.OpenFile(filepath.Join(dir, "a.csv"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	read := func(each func() error) error {
		files, err := List(dir, "a.csv")
		if err == nil {
			_, err = Input{Files: files, Limits: limits.Default()}.Rows(t.Context(), kv(""),
				func(*table.Row, Origin) error { return each() })
		}
		return err
	}
	reader, err := os.Open(writer.Name())
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if hasWriter(reader) { // not every system tells
		expectError(t, read(func() error { return nil }), "a.csv", "open for writing")
	}
	expectError(t, read(func() error {
		_, _ = writer.WriteString("b\n") // fails from the second row on
		_ = writer.Close()
		return nil
	}), "a.csv", "changed while it was read")
	if err := read(func() error { return nil }); err != nil {
		t.Error(err)
	}
}

func TestAWriterThatOnlyClosesLateIsWaitedFor(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, "a.csv")
	writer, err := os.OpenFile(filepath.Join(dir, "a.csv"), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	files, err := List(dir, "a.csv")
	if err != nil {
		t.Fatal(err)
	}
	report, err := Input{Files: files, Limits: limits.Default()}.Rows(t.Context(), kv(""), func(*table.Row, Origin) error {
		time.AfterFunc(quietTime+10*pollTime, func() { _ = writer.Close() })
		return nil
	})
	if err != nil || report.Rows != 1 {
		t.Errorf("got %d rows, error %v", report.Rows, err)
	}
}
