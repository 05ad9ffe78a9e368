package formats

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/trawl/trawl/internal/source/cell"
)

// CheckObject says why text is not one JSON object, if it is not.
func CheckObject(text []byte) error {
	if !json.Valid(text) {
		var raw json.RawMessage
		return fmt.Errorf("the row is not valid JSON: %w: %s",
			json.Unmarshal(text, &raw), cell.Quote(string(text)))
	}
	if bytes.TrimSpace(text)[0] != '{' {
		return fmt.Errorf("the row is not a JSON object: %s", cell.Quote(string(text)))
	}
	return nil
}

// Object reads a valid JSON object into cells, which it reuses and returns.
func (c *Columns) Object(cells []cell.Cell, text string) ([]cell.Cell, error) {
	cells = slices.Grow(cells[:0], len(c.Names))[:len(c.Names)]
	c.exact = slices.Grow(c.exact[:0], len(c.Names))[:len(c.Names)]
	clear(cells)
	clear(c.exact)
	err := cell.Members(text, func(key string, member cell.Cell) error {
		i, exact := c.find(key)
		if i == len(cells) {
			cells, c.exact = append(cells, cell.Cell{}), append(c.exact, false)
		}
		switch {
		case i < 0, c.exact[i] && !exact:
		case cells[i].Kind != cell.Absent && c.exact[i] == exact:
			return fmt.Errorf("the row has the key %q twice", c.Names[i])
		default:
			cells[i] = member
			c.exact[i] = exact
			c.seen[i] = true
		}
		return nil
	})
	for _, i := range c.dotted {
		if cells[i].Kind == cell.Absent {
			cells[i] = reach(cell.Cell{Kind: cell.Object, Text: text}, c.Names[i], 0)
			c.seen[i] = c.seen[i] || cells[i].Kind > cell.Null
		}
	}
	return cells, err
}

// reach follows a name such as attrs.brand into a value. Through an array it gives a list.
func reach(outer cell.Cell, name string, arrays int) (found cell.Cell) {
	switch {
	case outer.Kind == cell.Null:
		return outer
	case outer.Kind == cell.Array && arrays > 0:
		return outer // a list of lists, which no type takes
	case outer.Kind == cell.Array:
		found.Kind = cell.List
	case outer.Kind != cell.Object:
		return found
	}
	const nested, likeName, veryName = 1, 2, 3
	best := 0
	_ = cell.Members(outer.Text, func(key string, member cell.Cell) error { // fails only if this does
		rest, inside := under(name, key)
		switch {
		case outer.Kind == cell.Array:
			found.Items = append(found.Items, reach(member, name, arrays+1))
		case key == name:
			found, best = member, veryName
		case best < likeName && alike(key, name):
			found, best = member, likeName
		case best < nested && inside:
			if found = reach(member, rest, arrays); found.Kind != cell.Absent {
				best = nested
			}
		}
		return nil
	})
	return found
}

func readJSON(f *File, text io.Reader, columns *Columns, visit Visitor) error {
	var row Row
	var texts cell.Texts
	return SplitJSON(text, f.Limits.RowBytes, func(text []byte, line int64) error {
		row.Line, row.Bad = line, CheckObject(text)
		if row.Bad == nil {
			row.Cells, row.Bad = columns.Object(row.Cells, texts.Of(text))
		}
		return visit(&row)
	})
}

// SplitJSON visits what should be objects: one a line, one after another over many lines, or
// in one array. It goes by how the text starts, as tools give any layout any extension.
func SplitJSON(text io.Reader, rowBytes int, object func(text []byte, line int64) error) error {
	buffered := bufio.NewReader(text)
	start, err := buffered.Peek(buffered.Size())
	if ignoreEOF(err) != nil {
		return unreadable(err)
	}
	start = bytes.TrimSpace(start)
	if array := bytes.HasPrefix(start, []byte("[")); array || bytes.HasPrefix(start, []byte("{\n")) ||
		bytes.HasPrefix(start, []byte("{\r")) {
		stream := &jsonStream{from: transform.NewReader(buffered, new(nanAsNull)), limit: rowBytes, line: 1}
		return stream.read(array, object)
	}
	for lines := newLines(buffered, rowBytes); ; {
		line, err := lines.next()
		if err != nil {
			return ignoreEOF(err)
		}
		if bytes.Contains(line, nan) {
			line, _, _ = transform.Bytes(new(nanAsNull), line) // which cannot fail
		}
		line = bytes.TrimSpace(line)
		if len(line) > 0 {
			if err := object(line, lines.number); err != nil {
				return err
			}
		}
	}
}

// jsonStream reads objects that may span lines. It stands between the decoder and
// the text, to count lines and to bound a row.
type jsonStream struct {
	from    io.Reader
	limit   int
	pending bytes.Buffer // read, but not yet decoded
	offset  int64        // of the start of pending
	line    int64        // likewise
}

func (s *jsonStream) Read(p []byte) (int, error) {
	if s.pending.Len() > s.limit+bufferBytes { // leaves room for the space between rows
		return 0, rowTooLong(s.limit)
	}
	n, err := s.from.Read(p)
	s.pending.Write(p[:n])
	return n, err
}

func (s *jsonStream) read(array bool, object func(text []byte, line int64) error) error {
	decoder := json.NewDecoder(s)
	if array {
		if _, err := decoder.Token(); err != nil {
			return s.failure(decoder, err)
		}
	}
	var text json.RawMessage
	for decoder.More() {
		if err := decoder.Decode(&text); err != nil {
			return s.failure(decoder, err)
		}
		s.advance(decoder.InputOffset() - int64(len(text)))
		if len(text) > s.limit {
			return &LineError{s.line, rowTooLong(s.limit)}
		}
		if !utf8.Valid(text) {
			return &LineError{s.line, errEncoding}
		}
		if err := object(text, s.line); err != nil {
			return err
		}
		s.advance(decoder.InputOffset())
	}
	if array {
		if _, err := decoder.Token(); err != nil {
			return s.failure(decoder, err)
		}
	}
	_, err := decoder.Token()
	if err == nil {
		err = errors.New("more JSON follows the end of the array")
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return s.failure(decoder, err)
}

func (s *jsonStream) advance(offset int64) {
	s.line += int64(bytes.Count(s.pending.Next(int(offset-s.offset)), []byte("\n")))
	s.offset = offset
}

// failure blames the line on which the row starts.
func (s *jsonStream) failure(decoder *json.Decoder, err error) error {
	s.advance(decoder.InputOffset())
	s.advance(s.offset + int64(s.pending.Len()-len(bytes.TrimLeft(s.pending.Bytes(), " \t\r\n"))))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	} else if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("the text from here on is not valid JSON: %w", err)
		if bytes.IndexByte(s.pending.Bytes(), 0) >= 0 {
			err = errEncoding
		}
	}
	return &LineError{s.line, unreadable(err)}
}
