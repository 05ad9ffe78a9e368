package formats

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/source/spec"
)

// fileFormat is all that the rest of Trawl knows of a format.
type fileFormat struct {
	name       string
	extensions []string // the usual one first; none if the format must be named
	read       func(*File, *Columns, Visitor) error
	hint       func(*File) string // optional: see File.Hint
}

// registry has a row for each format. Messages, help texts, the checks of trawl.yaml
// and its JSON Schema all list the formats from it, in this order.
var registry = []fileFormat{
	{name: "csv", extensions: []string{".csv", ".txt"}, read: asText(readCSV)},
	{name: "tsv", extensions: []string{".tsv", ".tab"}, read: asText(readTSV)},
	{name: "jsonl", extensions: []string{".jsonl", ".ndjson"}, read: asText(readJSON)},
	{name: "json", extensions: []string{".json"}, read: asText(readJSON)},
	{name: "parquet", extensions: []string{".parquet", ".pq"}, read: readParquet},
	{name: "word2vec", read: asStream(readWords)},
	{name: "coder-hnsw", read: asStream(readGraph), hint: graphKeyHint},
}

func init() {
	for _, format := range registry {
		spec.RegisterFormat(format.name)
	}
}

// WithExtension names the formats that a file's extension can stand for.
func WithExtension() (names []string) {
	for _, format := range registry {
		if len(format.extensions) > 0 {
			names = append(names, format.name)
		}
	}
	return names
}

func mainExtensions() (extensions []string) {
	for _, format := range registry {
		if len(format.extensions) > 0 {
			extensions = append(extensions, format.extensions[0])
		}
	}
	return extensions
}

// TellsFormat reports whether a file's extension leaves no doubt of its format, as .txt and .dat do.
func TellsFormat(name string) bool {
	f := File{Name: name}
	extension, _ := f.extensions()
	return f.format() != nil && extension != ".txt"
}

// format returns the format that is named or else that of the extension, or nil.
func (f *File) format() *fileFormat {
	extension, _ := f.extensions()
	for i, format := range registry {
		if format.name == f.Format || f.Format == "" && slices.Contains(format.extensions, extension) {
			return &registry[i]
		}
	}
	return nil
}

// extensions returns ".csv" and ".gz" for items.csv.gz.
func (f *File) extensions() (content, compression string) {
	name := strings.ToLower(f.Name)
	last := path.Ext(name)
	if last == ".gz" || last == ".gzip" || last == ".zst" {
		return path.Ext(strings.TrimSuffix(name, last)), last
	}
	return last, ""
}

// streamReader reads a file from start to end.
type streamReader func(f *File, content io.Reader, columns *Columns, visit Visitor) error

// asStream gives a reader the file's decompressed bytes.
func asStream(read streamReader) func(*File, *Columns, Visitor) error {
	return func(f *File, columns *Columns, visit Visitor) error {
		_, compression := f.extensions()
		content, err := decompress(f.Content, compression)
		if err != nil {
			return err
		}
		defer content.Close()
		return read(f, content, columns, visit)
	}
}

// asText gives a reader the file's decompressed text, in UTF-8.
func asText(read streamReader) func(*File, *Columns, Visitor) error {
	return asStream(func(f *File, content io.Reader, columns *Columns, visit Visitor) error {
		text, err := decode(content, f.Encoding)
		if err != nil {
			return err
		}
		return read(f, text, columns, visit)
	})
}
