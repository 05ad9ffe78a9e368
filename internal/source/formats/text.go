package formats

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trawl/trawl/internal/source/cell"
)

const bufferBytes = 64 << 10

const errEncoding = cell.Ambiguous("the text is not UTF-8; set the table's encoding, such as windows-1252 or utf-16le")

// Decompress undoes the compression that a file's name tells of, if any.
func Decompress(r io.Reader, name string) (io.ReadCloser, error) {
	_, compression := (&File{Name: name}).extensions()
	return decompress(r, compression)
}

func decompress(r io.Reader, extension string) (io.ReadCloser, error) {
	r = bufio.NewReaderSize(r, bufferBytes)
	switch extension {
	case "":
		return io.NopCloser(r), nil
	case ".zst":
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	decoder, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("it is not a gzip file: %w", err)
	}
	return decoder, nil
}

// decode gives UTF-8. A byte-order mark wins over the named encoding.
func decode(r io.Reader, name string) (io.Reader, error) {
	var named transform.Transformer = transform.Nop
	if name != "" {
		encoding, err := htmlindex.Get(name)
		if err != nil {
			return nil, fmt.Errorf("encoding %q: %w", name, err)
		}
		named = encoding.NewDecoder()
	}
	return transform.NewReader(r, unicode.BOMOverride(named)), nil
}

// lines reads valid UTF-8 lines of bounded length, ended by LF, CRLF or CR.
type lines struct {
	scanner *bufio.Scanner
	texts   cell.Texts
	limit   int
	number  int64
	ending  string // of the last line
}

func newLines(r io.Reader, limit int) *lines {
	l := &lines{scanner: bufio.NewScanner(r), limit: limit}
	l.scanner.Buffer(make([]byte, bufferBytes), limit+len("\r\n"))
	l.scanner.Split(l.split)
	return l
}

func (l *lines) split(data []byte, atEOF bool) (int, []byte, error) {
	end := lineEnd(data)
	switch {
	case end < 0 && atEOF && len(data) > 0:
		end, l.ending = len(data), ""
	case end < 0, !atEOF && end == len(data)-1 && data[end] == '\r':
		return 0, nil, nil
	case data[end] == '\n':
		l.ending = "\n"
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		l.ending = "\r\n"
	default:
		l.ending = "\r"
	}
	return end + len(l.ending), data[:end], nil
}

// lineEnd is bytes.IndexAny for CR and LF, several times as fast. It looks a stretch
// at a time so that a file with only one of the two is not searched far for the other.
func lineEnd(data []byte) int {
	const stretch = 512
	for start := 0; start < len(data); start += stretch {
		part := data[start:min(start+stretch, len(data))]
		feed := bytes.IndexByte(part, '\n')
		if feed >= 0 {
			part = part[:feed]
		}
		if carriage := bytes.IndexByte(part, '\r'); carriage >= 0 {
			return start + carriage
		}
		if feed >= 0 {
			return start + feed
		}
	}
	return -1
}

// next returns a line without its ending, valid until the next call, or io.EOF.
func (l *lines) next() ([]byte, error) {
	more := l.scanner.Scan()
	line, err := l.scanner.Bytes(), l.scanner.Err()
	l.number++
	switch {
	case errors.Is(err, bufio.ErrTooLong), more && len(line) > l.limit:
		return nil, &LineError{l.number, rowTooLong(l.limit)}
	case err != nil:
		return nil, unreadable(err)
	case !more:
		return nil, io.EOF
	case !utf8.Valid(line), l.number == 1 && bytes.IndexByte(line, 0) >= 0: // UTF-16 with no mark
		return nil, &LineError{l.number, errEncoding}
	}
	return line, nil
}

// nextText is next, as a string.
func (l *lines) nextText() (string, error) {
	line, err := l.next()
	return l.texts.Of(line), err
}

func unreadable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short")
	}
	return err
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
