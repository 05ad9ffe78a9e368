package derive

import (
	"bytes"
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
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

const configName = "trawl.yaml"

// deployment is what the config and the DAGs depend on.
type deployment struct {
	Timed              bool
	Reading            source.Options
	IntUsers, IntItems bool
	Catalogue          *catalogue // nil without --items
	Stream             stream
}

// write stages the config and the DAGs, but none that exists: those are the user's.
func (d deployment) write(out *folder, report *Report) error {
	functions := template.FuncMap{"yaml": yamlScalar, "flow": flowScalar}
	templates, err := template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*")
	if err != nil {
		return err
	}
	for _, name := range []string{configName, "dags/feed.json", "dags/popular.json", "dags/vectors.json"} {
		var text bytes.Buffer
		if err := templates.ExecuteTemplate(&text, filepath.Base(name)+".tmpl", d); err != nil {
			return err
		}
		if name == configName { // in which ${NAME} would stand for a variable
			text = *bytes.NewBuffer(bytes.ReplaceAll(text.Bytes(), []byte("${"), []byte("$${")))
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
	r.Format, r.Columns, r.Latest, r.Where, r.MaxBadRows = "", nil, nil, "", 0
	return settingLines(r)
}

// Field is the line that declares a field of the catalogue.
func (deployment) Field(f table.Field) (string, error) {
	name, nameErr := yamlScalar(f.Name)
	if f.Column == f.Name && f.Split == "" {
		return name + ": " + f.Type.String(), nameErr
	}
	settings := "type: " + f.Type.String()
	column, err := flowScalar(f.Column)
	if f.Column != f.Name {
		settings += ", column: " + column
	}
	if f.Split != "" {
		settings += ", split: " + strconv.Quote(f.Split)
	}
	return name + ": {" + settings + "}", errors.Join(nameErr, err)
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
