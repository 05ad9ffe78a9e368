package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/cell"
)

// Describe lists the columns of files that have the required ones, those first, and
// suggests for each a type that every row fits. It leaves out a column that fits no
// type, unless it is required.
func (in Input) Describe(ctx context.Context, required ...string) ([]Column, error) {
	s := in.newScan()
	s.columns.All = true
	for _, name := range required {
		s.idCells = append(s.idCells, s.columns.Add(name, true))
	}
	var profiles []profile
	err := s.run(ctx, func(cells []cell.Cell) error {
		profiles = append(profiles, make([]profile, max(0, len(cells)-len(profiles)))...)
		for i := range cells {
			profiles[i].add(&s.parser, s.parser.OrNull(&cells[i]))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	noRows := profiles == nil
	profiles = append(profiles, make([]profile, len(s.columns.Names)-len(profiles))...)
	var columns []Column
	for i, name := range s.columns.Names {
		t, split, fits := profiles[i].suggest()
		if slices.Contains(required, name) || (fits && (profiles[i].present || noRows)) {
			columns = append(columns, Column{Name: name, Type: t, Split: split, Doubt: profiles[i].doubt(t)})
		}
	}
	return columns, nil
}

// candidates are the types to suggest, the most telling first.
var candidates = [...]value.Type{
	value.Int, value.Float, value.Bool, value.Time, value.String, value.Ints, value.Floats, value.Strings,
}

// profile is what the cells of one column have shown.
type profile struct {
	present               bool
	ruledOut              [len(candidates)]bool
	filled, piped, spaced int
	distinct              map[string]bool // among the first cells
	numbers               int             // the cells of CSV that hold one
	firstNonNumber        string          // the first that holds none, and why
}

const sampledCells = 1000

func (p *profile) add(parser *cell.Parser, c *cell.Cell) {
	p.present = p.present || c.Kind != cell.Absent
	if c.IsEmpty() {
		return
	}
	for i, t := range candidates {
		p.ruledOut[i] = p.ruledOut[i] || !suits(parser, c, t)
	}
	if c.Kind == cell.Typed {
		if _, err := parser.Value(c, value.Float, ""); err == nil {
			p.numbers++
		} else if p.firstNonNumber == "" {
			p.firstNonNumber = fmt.Sprint(cell.Quote(c.Text), " ", err)
		}
	}
	p.filled++
	if p.filled == 1 {
		p.distinct = map[string]bool{}
	}
	if p.filled <= sampledCells {
		p.distinct[strings.Clone(c.Text)] = true
	}
	if strings.Contains(c.Text, "|") && !strings.Contains(c.Text, " | ") {
		p.piped++
	}
	if strings.Contains(c.Text, " ") {
		p.spaced++
	}
}

// doubt names the cell that keeps a column of mostly numbers from being read as such.
func (p *profile) doubt(suggested value.Type) string {
	if suggested.IsString() && 2*p.numbers >= p.filled {
		return p.firstNonNumber
	}
	return ""
}

// suits is stricter than reading: 007 is a code, and a number in quotes is a string.
func suits(parser *cell.Parser, c *cell.Cell, t value.Type) bool {
	switch t {
	case value.Int, value.Float:
		digits := strings.Trim(c.Text, "0123456789") == ""
		code := len(c.Text) > 1 && digits && (c.Text[0] == '0' || (t == value.Float && len(c.Text) > 15))
		if c.Kind == cell.String || code ||
			(t == value.Int && (c.Kind == cell.Float || strings.ContainsAny(c.Text, ".,"))) {
			return false
		}
	case value.Bool:
		if c.Kind == cell.String {
			return false
		}
	case value.Time:
		if _, err := parser.Value(c, value.Float, ""); err == nil {
			return false
		}
	case value.Ints, value.Floats:
		if c.Kind != cell.Array && c.Kind != cell.List || strings.Contains(c.Text, `"`) ||
			slices.ContainsFunc(c.Items, func(item cell.Cell) bool {
				return item.Kind > cell.Null && !suits(parser, &item, t.Element())
			}) {
			return false
		}
	}
	_, err := parser.Value(c, t, "")
	return err == nil
}

func (p *profile) suggest() (t value.Type, split string, fits bool) {
	i := slices.Index(p.ruledOut[:], false)
	switch {
	case i < 0 || p.filled == 0:
		return value.String, "", i >= 0
	case candidates[i] != value.String:
		return candidates[i], "", true
	case 10*p.piped >= p.filled:
		return value.Strings, "|", true
	case 2*p.spaced >= p.filled && 2*len(p.distinct) > min(p.filled, sampledCells):
		return value.Text, "", true
	}
	return value.String, "", true
}
