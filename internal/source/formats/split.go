package formats

import (
	"errors"
	"strings"

	"github.com/trawl/trawl/internal/source/cell"
)

var (
	errRowGoesOn  = errors.New("the line ends inside a cell")
	errAfterQuote = errors.New("a quoted cell has text after its closing quote")
)

// splitter cuts the rows of a delimited file into cells. It stands in for encoding/csv, which knows
// no separator of several characters, no other quote and no escape.
type splitter struct {
	separator string
	quote     byte // 0 for none
	backslash bool

	cells   []string
	escaped []int // the cells in which a backslash was escaped
	texts   cell.Texts
	text    []byte // of the current cell, if it differs from what was written or spans lines
	quoted  bool   // the current cell has an open quote
	lines   int    // of the current row
}

// first splits the first line of a row.
func (s *splitter) first(line string) error {
	s.cells, s.escaped = s.cells[:0], s.escaped[:0]
	s.text = s.text[:0]
	s.quoted = false
	s.lines = 1
	if len(s.separator) == 1 && !s.backslash && strings.IndexByte(line, s.quote) < 0 {
		s.splitPlain(line)
		return nil
	}
	return s.split(line, false)
}

// splitPlain is split for most lines, which have nothing but separators to look for.
func (s *splitter) splitPlain(line string) {
	cells := s.cells
	for {
		end := strings.IndexByte(line, s.separator[0])
		if end < 0 {
			s.cells = append(cells, line)
			return
		}
		cells, line = append(cells, line[:end]), line[end+1:]
	}
}

// more goes on with a row after errRowGoesOn.
func (s *splitter) more(ending, line string) error {
	s.lines++
	s.text = append(s.text, ending...)
	return s.split(line, true)
}

func (s *splitter) split(line string, inCell bool) (err error) {
	for more := true; more; inCell = false {
		written := line
		if !inCell {
			line, s.quoted = s.openQuote(line)
		}
		if s.quoted {
			line, more, err = s.quotedCell(line)
			if !errors.Is(err, errAfterQuote) || s.separator != "\t" || s.lines > 1 {
				if err != nil {
					return err
				}
				continue
			}
			// In TSV, which many write with no quoting, "Best" mug is what it says.
			line, s.text = written, s.text[:0]
			s.quoted = false
		}
		if line, more, err = s.bareCell(line); err != nil {
			return err
		}
	}
	return nil
}

// openQuote passes over the quote that a cell starts with, if it does.
func (s *splitter) openQuote(line string) (string, bool) {
	if rest := s.skipSpaces(line); s.quote != 0 && rest != "" && rest[0] == s.quote {
		return rest[1:], true
	}
	return line, false
}

func (s *splitter) skipSpaces(line string) string {
	for line != "" && (line[0] == ' ' || line[0] == '\t') && !strings.HasPrefix(line, s.separator) {
		line = line[1:]
	}
	return line
}

func (s *splitter) noteEscaped(c byte) {
	if c == '\\' && (len(s.escaped) == 0 || s.escaped[len(s.escaped)-1] != len(s.cells)) {
		s.escaped = append(s.escaped, len(s.cells))
	}
}

// endCell ends the current cell with the given text.
func (s *splitter) endCell(last string) {
	if len(s.text) > 0 {
		s.text = append(s.text, last...)
		last, s.text = s.texts.Of(s.text), s.text[:0]
	}
	s.cells = append(s.cells, last)
}

// quotedCell reads to the closing quote, and returns what follows the next separator, if there is one.
func (s *splitter) quotedCell(line string) (rest string, more bool, err error) {
	for i := 0; i < len(line); i++ {
		escaped := i+1 < len(line) && (line[i] == s.quote && line[i+1] == s.quote ||
			s.backslash && line[i] == '\\' && (line[i+1] == s.quote || line[i+1] == '\\'))
		if escaped {
			s.noteEscaped(line[i+1])
			s.text = append(s.text, line[:i]...)
			line, i = line[i+1:], 0
		} else if line[i] == s.quote {
			rest, more = strings.CutPrefix(s.skipSpaces(line[i+1:]), s.separator)
			if !more && strings.TrimSpace(rest) != "" {
				return "", false, errAfterQuote
			}
			s.endCell(line[:i])
			return rest, more, nil
		}
	}
	if s.backslash { // MySQL puts one before a line break, even inside quotes
		line = strings.TrimSuffix(line, `\`)
	}
	s.text = append(s.text, line...)
	return "", false, errRowGoesOn
}

// bareCell reads to the next separator, and returns what follows it, if there is one.
func (s *splitter) bareCell(line string) (rest string, more bool, err error) {
	for {
		text, rest, more := strings.Cut(line, s.separator)
		at := -1
		if s.backslash {
			at = strings.IndexByte(text, '\\')
		}
		if at < 0 {
			s.endCell(text)
			return rest, more, nil
		}
		s.text = append(s.text, line[:at]...)
		line = line[at+1:]
		if line == "" {
			return "", false, errRowGoesOn
		}
		line = s.unescape(line)
	}
}

// unescape reads what follows a backslash. Before anything that it does not escape, as in \N, a backslash is itself.
func (s *splitter) unescape(line string) (rest string) {
	control := strings.IndexByte("tnr", line[0])
	switch {
	case strings.HasPrefix(line, s.separator):
		s.text = append(s.text, s.separator...)
		return line[len(s.separator):]
	case line[0] == '\\' || line[0] == '"' || line[0] == s.quote:
		s.noteEscaped(line[0])
		s.text = append(s.text, line[0])
	case control >= 0 && s.separator == "\t": // as PostgreSQL and MySQL write
		s.text = append(s.text, "\t\n\r"[control])
	default:
		s.text = append(s.text, '\\')
		return line
	}
	return line[1:]
}
