package dataset

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/source/formats"
)

// longestLine is more than a node writes.
const longestLine = 64 << 20

// logged is a line of the served log.
type logged struct {
	Time                  time.Time
	TraceID               string `json:"trace_id"`
	Release, DAG, Variant string
	Degraded, Closed      bool
	Writer                string
	Sequence              int64
	Params                map[string]any
	Results               map[string][]struct {
		ID       string
		Position int64
		Score    float64
		Features map[string]any
	}
}

// readLog visits the lines of a file as it was listed, so that two readings agree while a node appends to it.
// A line that was cut short is visited as nil.
func readLog(ctx context.Context, file source.File, visit func(*logged) error) error {
	content, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	text, err := formats.Decompress(io.LimitReader(content, file.Size()), file.Name())
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	defer text.Close()
	lines := bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestLine)
	for number := 1; lines.Scan() && ctx.Err() == nil; number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		line, err := parseLine(lines.Bytes())
		if err == nil {
			err = visit(line)
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", file.Name(), number, err)
		}
	}
	if err := errors.Join(lines.Err(), ctx.Err()); err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	return nil
}

func parseLine(text []byte) (*logged, error) {
	line, decoder := new(logged), json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	switch err := decoder.Decode(line); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("it is no line of a served log: %w", err)
	case line.Closed && line.Writer != "" && !decoder.More():
	case line.Time.IsZero() || line.TraceID == "" || line.DAG == "" || line.Results == nil || decoder.More():
		return nil, errors.New("it is no line of a served log, which is one object with time, trace_id, dag and results")
	}
	return line, nil
}
