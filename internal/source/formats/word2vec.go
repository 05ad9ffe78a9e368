package formats

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source/cell"
)

// sizesLine is how gensim and fastText start a file, and GloVe does not: the count of words, and of dimensions.
var sizesLine = regexp.MustCompile(`^[ \t]*(\d{1,15})[ \t]+(\d{1,9})[ \t\r]*$`)

// wordReader reads a word and its vector at a time. The numbers are text up to the end of the
// line or, in a binary file, little-endian float32s.
type wordReader struct {
	*File
	visit      Visitor
	row        Row
	words, dim int // from the line of sizes; words is -1 if there is none
	read       int
}

// readWords takes the first two columns for the key and the vector.
func readWords(f *File, content io.Reader, columns *Columns, visit Visitor) error {
	if err := columns.keyAndVector("a word2vec file"); err != nil {
		return err
	}
	r := &wordReader{File: f, visit: visit, row: Row{Cells: make([]cell.Cell, len(columns.Names))}, words: -1}
	from := bufio.NewReaderSize(content, bufferBytes)
	start, err := from.Peek(bufferBytes)
	if ignoreEOF(err) != nil {
		return unreadable(err)
	}
	sizes, rest, _ := bytes.Cut(start, []byte("\n"))
	if r.takeSizes(string(sizes)) && startsBinary(rest, r.dim) {
		_, _ = from.Discard(len(sizes) + 1) // it is in the buffer
		err = r.readBinary(from)
	} else {
		err = r.readText(from)
	}
	if err == nil && r.words >= 0 && r.read != r.words {
		return fmt.Errorf("its first line promises %d words, but it holds %d; is it cut short?", r.words, r.read)
	}
	return err
}

func (r *wordReader) takeSizes(line string) bool {
	match := sizesLine.FindStringSubmatch(line)
	if match != nil {
		r.words, _ = strconv.Atoi(match[1]) // the pattern allows only what fits
		r.dim, _ = strconv.Atoi(match[2])
	}
	return match != nil
}

// startsBinary reports whether what follows the first word is no line of text. The format has no other mark.
func startsBinary(rows []byte, dim int) bool {
	_, vector, _ := bytes.Cut(rows, []byte(" "))
	line, _, _ := bytes.Cut(vector, []byte("\n"))
	control := func(r rune) bool { return r < ' ' && r != '\t' && r != '\r' && r != '\n' }
	return len(vector) >= 4*dim && dim > 0 && (bytes.ContainsFunc(vector[:4*dim], control) ||
		!bytes.ContainsAny(line, "0123456789") || bytes.ContainsFunc(line, func(r rune) bool { return r > '~' }))
}

func (r *wordReader) readBinary(from *bufio.Reader) error {
	if r.dim > r.Limits.Dimensions {
		return limits.Exceeded("the length of a vector", "dimensions", r.Limits.Dimensions)
	}
	r.row.IsRow = true
	for vector := make([]byte, 4*r.dim); ; {
		text, err := from.ReadSlice(' ')
		word := string(bytes.TrimSpace(text)) // some writers end each vector with a line break
		if errors.Is(err, io.EOF) && word == "" {
			return nil
		}
		if err == nil {
			_, err = io.ReadFull(from, vector)
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("row %d: %w", r.read+1, unreadable(err))
		}
		r.read++
		r.row.Line++
		r.row.Cells[0] = cell.Cell{Kind: cell.String, Text: word}
		r.row.Cells[1] = floatsCell(r.row.Cells[1].Items, vector)
		if err := r.visit(&r.row); err != nil {
			return err
		}
	}
}

func (r *wordReader) readText(from io.Reader) error {
	text, err := decode(from, r.Encoding)
	if err != nil {
		return err
	}
	for lines := newLines(text, r.Limits.RowBytes); ; {
		next, err := lines.nextText()
		if err != nil {
			return ignoreEOF(err)
		}
		line := strings.Trim(next, " \t")
		if line == "" || lines.number == 1 && r.takeSizes(line) {
			continue
		}
		r.read++
		r.row.Line = lines.number
		r.splitWord(line)
		if err := r.visit(&r.row); err != nil {
			return err
		}
	}
}

// splitWord ends the word before the first number, as GloVe has words with spaces, such as ". . .".
func (r *wordReader) splitWord(line string) {
	end, numbers := len(line), 0
	for at := 0; numbers == 0; {
		gap := strings.IndexAny(line[at:], " \t")
		if gap < 0 {
			break
		}
		at += gap + 1
		token := line[at:]
		if gap := strings.IndexAny(token, " \t"); gap >= 0 {
			token = token[:gap]
		}
		if _, err := strconv.ParseFloat(strings.Replace(token, ",", ".", 1), 64); err == nil {
			end = at
			for range strings.FieldsSeq(line[end:]) {
				numbers++
			}
		}
	}
	if r.dim == 0 {
		r.dim = numbers
	}
	r.row.Bad = nil
	if numbers != r.dim {
		r.row.Bad = fmt.Errorf("the row has %d numbers where the file's vectors have %d: %s",
			numbers, r.dim, cell.Quote(line))
	}
	r.row.Cells[0] = cell.Cell{Kind: cell.String, Text: line[:end]}
	r.row.Cells[1] = cell.Cell{Kind: cell.String, Text: line[end:]}
}
