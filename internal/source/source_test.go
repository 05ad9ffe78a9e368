package source

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

type memoryFile struct{ name, text string }

type memoryContent struct{ *strings.Reader }

func (memoryContent) Close() error { return nil }

func (f memoryFile) Name() string  { return f.name }
func (f memoryFile) Stamp() string { return f.text }

func (memoryFile) WrittenBy() time.Time { return time.Time{} }
func (f memoryFile) Size() int64        { return int64(len(f.text)) }
func (f memoryFile) Open(context.Context) (Content, error) {
	return memoryContent{strings.NewReader(f.text)}, nil
}

func inputOf(name, text string, options Options) Input {
	return Input{Files: []File{memoryFile{name, text}}, Options: options, Limits: limits.Default()}
}

// fieldsOf makes fields from words such as price:float and tags:strings:|.
func fieldsOf(words string) (fields []table.Field) {
	for word := range strings.FieldsSeq(words) {
		parts := append(strings.Split(word, ":"), "")
		t, err := value.ParseType(parts[1])
		if err != nil {
			panic(err)
		}
		fields = append(fields, table.Field{Name: parts[0], Column: parts[0], Type: t, Split: parts[2]})
	}
	return fields
}

func kv(fields string) *table.Schema {
	return &table.Schema{Kind: table.KV, Key: "id", Fields: fieldsOf(fields)}
}

func kvv(fields string) *table.Schema {
	return &table.Schema{Kind: table.KVV, Key: "k", Value: "v", Score: "s", Fields: fieldsOf(fields)}
}

func dense(fields string) *table.Schema {
	return &table.Schema{Kind: table.Dense, Key: "id", Vector: "v", Metric: table.Cosine, Fields: fieldsOf(fields)}
}

// export reads a table and writes it as JSON Lines.
func export(in Input, schema *table.Schema) (string, Report, error) {
	var lines []byte
	encoder := NewEncoder(schema, Options{})
	report, err := in.Rows(context.Background(), schema, func(row *table.Row, _ Origin) error {
		lines = append(encoder.AppendRow(lines, row), '\n')
		return nil
	})
	return strings.TrimSpace(string(lines)), report, err
}

func expectRows(t *testing.T, in Input, schema *table.Schema, want string) Report {
	t.Helper()
	got, report, err := export(in, schema)
	if err != nil || got != want {
		t.Errorf("got %s, error %v\nwant %s", got, err, want)
	}
	return report
}

func expectError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one that says %q", err, word)
		}
	}
}

func compressed(t *testing.T, text string, open func(io.Writer) io.WriteCloser) string {
	t.Helper()
	var buffer bytes.Buffer
	w := open(&buffer)
	if _, err := io.WriteString(w, text); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return buffer.String()
}
