package derive

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source"
)

// idColumn reads "COL", "COL:int" or "COL:string", or several of them with commas between.
func idColumn(flag string) source.Column {
	if strings.Contains(flag, ",") {
		column := source.Column{Role: source.ID}
		for part := range strings.SplitSeq(flag, ",") {
			column.Parts = append(column.Parts, idColumn(part))
		}
		column.Name = strings.Join(column.Names(), ":")
		column.As = fieldName(column.Name)
		return column
	}
	column := source.Column{Name: flag, Role: source.ID}
	for _, t := range []value.Type{value.Int, value.String} {
		if name, declared := strings.CutSuffix(flag, ":"+t.String()); declared {
			column.Name, column.Type = name, t
		}
	}
	column.As = fieldName(column.Name)
	return column
}

// A data frame writes a column of whole numbers as decimals once it has a gap, so one log may have both forms.
var (
	wholeDecimal = regexp.MustCompile(`^(-?(?:0|[1-9][0-9]*))\.0+$`)
	fraction     = regexp.MustCompile(`^-?[0-9]*\.[0-9]*[1-9][0-9]*$`)
)

// spelling is how the ids of a column are read. It has an entry for each column of a joined id.
type spelling []partSpelling

type partSpelling struct {
	declared  value.Type
	decimal   string // an id like 17850.0, if there is any
	fractions bool   // some id is like 1.5, so 1.0 and 1 may be meant to differ
	notInts   bool
}

func newSpelling(column source.Column, ids []string) spelling {
	s := spelling{{declared: column.Type}}
	if column.Parts != nil {
		s = make(spelling, len(column.Parts))
		for i, part := range column.Parts {
			s[i].declared = part.Type
		}
	}
	for _, id := range ids {
		s.see(id)
		for i, part := range s.parts(id) {
			s[i].fractions = s[i].fractions || (strings.Contains(part, ".") && fraction.MatchString(part))
		}
	}
	return s
}

// parts splits an id. Escapes stay, as a part that has one is no number.
func (s spelling) parts(id string) []string {
	var parts []string
	for at := 0; at < len(id) && len(parts) < len(s)-1; at++ {
		switch id[at] {
		case '\\':
			at++
		case ':':
			parts, id, at = append(parts, id[:at]), id[at+1:], -1
		}
	}
	return append(parts, id)
}

// see notes the form of an id, of the log or of the catalogue.
func (s spelling) see(id string) {
	for i, part := range s.parts(id) {
		p := &s[i]
		if whole := withoutDecimals(part); whole != part {
			if p.decimal == "" {
				p.decimal = strings.Clone(part)
			}
			part = whole
		}
		if !p.notInts {
			n, err := strconv.ParseInt(part, 10, 64)
			p.notInts = err != nil || strconv.FormatInt(n, 10) != part
		}
	}
}

func withoutDecimals(id string) string {
	if !strings.Contains(id, ".0") {
		return id
	}
	return wholeDecimal.ReplaceAllString(id, "$1")
}

func (p partSpelling) dropsDecimals() bool { return p.declared == value.Null && !p.fractions }

// isInt reports whether the tables should read the ids as numbers, and so take either form.
func (p partSpelling) isInt() bool {
	return p.declared == value.Int || (p.dropsDecimals() && p.decimal != "" && !p.notInts)
}

func (s spelling) isInt() bool { return len(s) == 1 && s[0].isInt() }

// declare gives a column of ids, or its parts, the type int where the tables should.
func (s spelling) declare(column source.Column) source.Column {
	if s.isInt() {
		column.Type = value.Int
	}
	column.Parts = slices.Clone(column.Parts)
	for i := range column.Parts {
		column.Parts[i] = s[i : i+1].declare(column.Parts[i])
	}
	return column
}

// respelled returns an id like 17850.0 that plain changes, or "" if it changes none.
func (s spelling) respelled() string {
	if at := slices.IndexFunc(s, func(p partSpelling) bool { return p.dropsDecimals() && p.decimal != "" }); at >= 0 {
		return s[at].decimal
	}
	return ""
}

// plain turns 17850.0 into 17850.
func (s spelling) plain(id string) string {
	if !strings.Contains(id, ".0") {
		return id
	}
	parts := s.parts(id)
	for i, part := range parts {
		if s[i].dropsDecimals() {
			parts[i] = withoutDecimals(part)
		}
	}
	return strings.Join(parts, ":")
}

// respell gives the forms of one id one number, and returns the new number of each old one.
func (n *numbering) respell(column source.Column) []int32 {
	before := n.ids
	*n = numbering{spelling: newSpelling(column, before)}
	numbers := make([]int32, len(before))
	for i, id := range before {
		numbers[i] = n.number(n.spelling.plain(id))
	}
	return numbers
}
