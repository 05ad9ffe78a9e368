package derive

import (
	"bytes"
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// The files are templates, not encoded values, as people will read and edit them.
//
//go:embed templates
var templateFiles embed.FS

// deployment is what the config and the DAGs depend on.
type deployment struct {
	Timed        bool
	Reading      source.Options
	DecimalUsers bool          // every user id is like 17850.0
	Catalogue    *table.Schema // nil without --items
	Stream       stream
}

// write stages the config and the DAGs, but none that exists: those are the user's.
func (d deployment) write(out *folder, report *Report) error {
	templates, err := template.New("").Funcs(template.FuncMap{"yaml": yamlScalar, "flow": flowScalar}).ParseFS(templateFiles, "templates/*")
	if err != nil {
		return err
	}
	for _, name := range []string{"trawl.yaml", "dags/feed.json", "dags/popular.json"} {
		var text bytes.Buffer
		if err := templates.ExecuteTemplate(&text, filepath.Base(name)+".tmpl", d); err != nil {
			return err
		}
		path := filepath.Join(out.dir, name)
		existing, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			err = out.write(name, func(w io.Writer) error {
				_, err := text.WriteTo(w)
				return err
			})
		} else if err == nil && !bytes.Equal(existing, text.Bytes()) {
			report.note("kept %s, which differs from what these flags would write; delete it to get a new one", path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Settings are the lines that let a table take pushed files that are written as the log was.
// They leave out what would change how derive's own sources are read.
func (d deployment) Settings() ([]string, error) {
	r := d.Reading
	return settingLines(source.Options{
		TimeFormat: r.TimeFormat, Separator: r.Separator, Quote: r.Quote, Escape: r.Escape, NullValues: r.NullValues,
		Totals: r.Totals,
	})
}

func settingLines(settings source.Options) ([]string, error) {
	text, err := yaml.Marshal(settings)
	if string(text) == "{}\n" {
		return nil, err
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n"), err
}

// yamlScalar quotes a name that YAML would take for something else, such as null.
func yamlScalar(name string) (string, error) {
	text, err := yaml.Marshal(name)
	return string(bytes.TrimSpace(text)), err
}
