package derive

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// stream is how the deployment takes new rows of the log, as events.
type stream struct {
	reading source.Options
	Fields  []spec.EventField

	User, Item, Time, Weight string // their fields, or empty
}

var words = regexp.MustCompile(`[\pL\pN_]+`)

// newStream reads an event as derive has read the rows of the log.
func newStream(o Options, log *eventLog) stream {
	s := stream{reading: o.Reading}
	s.reading.Latest = nil
	named := words.FindAllString(o.Reading.Where, -1)
	if log.formula {
		named = append(named, words.FindAllString(o.Weight, -1)...)
	}
	for _, column := range slices.Backward(log.columns) { // of two with one name, an expression reads the later
		if f := fieldOf(column.As, column); slices.Contains(named, f.Name) && s.find(f.Name) < 0 {
			s.Fields = append(s.Fields, f)
		}
	}
	s.User = s.addID("user", log.users.spelling.declare(log.columns[0]))
	s.Item = s.addID("item", log.items.spelling.declare(log.columns[1]))
	s.Time = s.add(spec.EventField{Name: "time", Type: value.Time, Columns: []string{cmp.Or(o.Time, table.TimeColumn)}})
	if log.formula {
		s.Weight = s.add(spec.EventField{Name: "weight", Type: value.Float, Expr: o.Weight, Default: "1"})
	} else if o.Weight != "" {
		s.Weight = s.add(spec.EventField{Name: "weight", Type: value.Float, Columns: []string{o.Weight}, Default: "1"})
	}
	return s
}

func fieldOf(name string, column source.Column) spec.EventField {
	return spec.EventField{Name: name, Type: cmp.Or(column.Type, value.String), Columns: column.Names()}
}

func (s *stream) find(name string) int {
	return slices.IndexFunc(s.Fields, func(f spec.EventField) bool { return f.Name == name })
}

// add returns the name under which the stream has the field, as another may have taken its own.
func (s *stream) add(f spec.EventField) string {
	for i := s.find(f.Name); i >= 0; i = s.find(f.Name) {
		if other := s.Fields[i]; other.Type == f.Type && other.Default == f.Default && slices.Equal(other.Columns, f.Columns) {
			return f.Name
		}
		f.Name += "_"
	}
	s.Fields = append(s.Fields, f)
	return f.Name
}

func (s *stream) addID(name string, column source.Column) string {
	for _, part := range column.Parts {
		if part.Type == value.Int { // which makes the joined id read it as one
			s.add(fieldOf(part.As, part))
		}
	}
	return s.add(fieldOf(name, column))
}

// Settings are the lines that say how the log is written.
func (s stream) Settings() ([]string, error) { return settingLines(s.reading) }

// flowScalar writes a name, or a list of them, to stand between braces. A list of one is that name.
func flowScalar(names any) (string, error) {
	var node yaml.Node
	list, isList := names.([]string)
	if !isList {
		list = []string{names.(string)}
	}
	if err := node.Encode(list); err != nil {
		return "", err
	}
	node.Style = yaml.FlowStyle
	text, err := yaml.Marshal(&node)
	written := string(bytes.TrimSpace(text))
	if len(list) == 1 {
		written = strings.TrimSuffix(strings.TrimPrefix(written, "["), "]")
	}
	return written, err
}
