// Package requestlog reads and records files of requests: JSON Lines, each line a body
// for POST /v1/query.
package requestlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/source/formats"
)

// Line is a request, and where it stands in its file.
type Line struct {
	Number int
	Text   []byte
	*query.Request
}

// Read returns a file's requests, of which there must be one. It takes any layout that a
// JSON source may have.
func Read(r io.Reader, mostLineBytes int) (lines []Line, err error) {
	err = formats.SplitJSON(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), mostLineBytes, func(text []byte, number int64) error {
		var request *query.Request
		err := formats.CheckObject(text)
		if err == nil {
			request, err = query.ParseRequest(text)
		}
		if err != nil {
			return fmt.Errorf(`line %d: %w (a request looks like {"dag": "feed", "params": {"user": 7}})`, number, err)
		}
		lines = append(lines, Line{int(number), bytes.Clone(text), request})
		return nil
	})
	at, located := errors.AsType[*formats.LineError](err)
	switch {
	case cell.IsAmbiguous(err): // its own message names a table's setting
		return nil, fault.Bad("the text is not UTF-8")
	case located && fault.From(err).Code == fault.TooLarge:
		return nil, limits.Exceeded(fmt.Sprint("line ", at.Line), "request_bytes", mostLineBytes)
	case located:
		return nil, fmt.Errorf("line %d: %w", at.Line, err)
	case err != nil:
		return nil, err
	case lines == nil:
		return nil, fault.Bad("there is no request in it")
	}
	return lines, nil
}
