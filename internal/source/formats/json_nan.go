package formats

import (
	"bytes"

	"golang.org/x/text/transform"
)

var nan = []byte("NaN")

// nanAsNull rewrites the bare NaN with which Python's json module writes a gap in a data frame.
type nanAsNull struct{ inString, escaped bool }

func (n *nanAsNull) Reset() { *n = nanAsNull{} }

func (n *nanAsNull) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const null = "null"
	for read < len(src) {
		if len(dst)-written < len(null) {
			return written, read, transform.ErrShortDst
		}
		switch c := src[read]; {
		case n.escaped:
			n.escaped = false
		case c == '"':
			n.inString = !n.inString
		case n.inString:
			n.escaped = c == '\\'
		case c == 'N' && len(src)-read < len(nan) && !atEOF:
			return written, read, transform.ErrShortSrc
		case c == 'N' && bytes.HasPrefix(src[read:], nan):
			written, read = written+copy(dst[written:], null), read+len(nan)
			continue
		}
		dst[written] = src[read]
		written, read = written+1, read+1
	}
	return written, read, nil
}
