// Package requests reads and records files of requests: JSON Lines, each line a body
// for POST /v1/query.
package requests

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trawl/trawl/internal/fault"
	"github.com/trawl/trawl/internal/limits"
	"github.com/trawl/trawl/internal/query"
)

// Line is a request, and where it stands in its file.
type Line struct {
	Number int
	Text   []byte
	*query.Request
}

// Read returns a file's requests, of which there must be one. It passes over blank lines.
func Read(r io.Reader, mostLineBytes int) ([]Line, error) {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, mostLineBytes+len("\r\n"))
	var lines []Line
	number := 1
	for ; scanner.Scan(); number++ {
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		request, err := query.ParseRequest(scanner.Bytes())
		if err != nil {
			return nil, fmt.Errorf(`line %d: %w (each line holds one request, such as {"dag": "feed", "params": {"user": 7}})`, number, err)
		}
		lines = append(lines, Line{number, bytes.Clone(scanner.Bytes()), request})
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, limits.Exceeded(fmt.Sprint("line ", number), "request_bytes", mostLineBytes)
	case err != nil:
		return nil, err
	case lines == nil:
		return nil, fault.Bad("there is no request in it")
	}
	return lines, nil
}
