package formats

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// headerLines is how far down a file its header may be.
const headerLines = 100

// header is what the top of a CSV file says about its rows.
type header struct {
	separator string
	names     []string // up to the last column that has one
	width     int      // with the nameless columns after that
	firstRow  string   // in a file with no header, the row that showed the separator
}

// findHeader reads up to the first row that holds all required columns. It returns
// io.EOF for a file that may be blank and is.
func findHeader(f *File, lines *lines, separators []string, columns *Columns) (header, error) {
	search := headerSearch{file: f, separators: separators, columns: columns, fewestMissing: len(columns.Names) + 1}
	if given := strings.ReplaceAll(f.Separator, `\t`, "\t"); given != "" && f.Columns != nil {
		search.separators = []string{given}
	} else if given != "" { // a header shows if another file, such as one that is pushed, has a usual one
		search.separators = append([]string{given}, separators...)
	}
	for tried := 0; tried < headerLines; {
		line, err := lines.nextText()
		if errors.Is(err, io.EOF) {
			if tried == 0 && (f.MayBeBlank || f.Columns != nil) {
				return header{}, io.EOF
			}
			break
		} else if err != nil {
			return header{}, err
		}
		hint, isHint := strings.CutPrefix(strings.Trim(line, `"`), "sep=")
		switch {
		case isHint && tried == 0 && len(hint) == 1 && hint != "\x00":
			search.separators = []string{hint} // Excel's line
		case strings.Trim(line, ",;|\t ") == "":
		case f.Columns != nil:
			return search.headerless(f.Columns, line), nil
		default:
			tried++
			if search.try(line) {
				return search.best, nil
			}
		}
	}
	return header{}, search.failure()
}

type headerSearch struct {
	file          *File
	separators    []string
	columns       *Columns
	open          string // earlier lines, from one that left a quote open
	best          header
	fewestMissing int
}

// try reports whether a line is the header, or ends one whose names have line breaks.
func (s *headerSearch) try(line string) bool {
	if s.consider(s.open+line) || (s.open != "" && s.consider(line)) {
		return true
	}
	s.open += line + "\n"
	if strings.Count(s.open, `"`)%2 == 0 {
		s.open = ""
	}
	return false
}

// consider keeps the row that lacks the fewest columns, for a message to offer. Of
// equals it keeps the first with several cells, split so as to give the most.
func (s *headerSearch) consider(text string) bool {
	mayWiden := len(s.best.names) < 2
	for _, separator := range s.separators {
		fields, err := s.split(text, separator)
		if err != nil {
			continue
		}
		names := fields[:trimAll(fields)]
		missing := len(s.columns.missing(names))
		if missing < s.fewestMissing || (mayWiden && missing == s.fewestMissing && len(names) > len(s.best.names)) {
			s.best, s.fewestMissing = header{separator: separator, names: names, width: len(fields)}, missing
			mayWiden = true
		}
	}
	return s.fewestMissing == 0 && len(s.best.names) > 0
}

func (s *headerSearch) failure() error {
	if len(s.best.names) == 0 && s.open != "" {
		return errors.New("a quote opens in the header and is not closed; " + noQuotesHint)
	}
	if len(s.best.names) == 0 {
		return errors.New("the file is empty: it has no header")
	}
	missing := s.columns.missing(s.best.names)
	err := unknownColumn(missing[0], s.best.names)
	if slices.Equal(missing, s.columns.missing(nil)) {
		return fmt.Errorf("%w (if the file has no header, name its columns in the table's columns setting; "+
			"if none of , ; | and tab is between its cells, set the table's separator)", err)
	}
	return err
}

// headerless picks the separator that gives the first row a cell for each name, or
// failing that, the most cells.
func (s *headerSearch) headerless(names []string, line string) header {
	h, most := header{names: names, width: len(names), firstRow: line}, -1
	for _, separator := range s.separators {
		cells, err := s.split(line, separator)
		n := len(cells)
		if errors.Is(err, errRowGoesOn) {
			n++
		}
		if n > most || n == len(names) {
			h.separator, most = separator, n
		}
		if n == len(names) {
			break
		}
	}
	return h
}

func (s *headerSearch) split(text, separator string) ([]string, error) {
	splitter := s.file.splitter(separator)
	err := splitter.first(text)
	return splitter.cells, err
}
