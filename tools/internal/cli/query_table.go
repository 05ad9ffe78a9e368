package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/trawl/trawl/internal/base/fault"
)

// members is a JSON object in the order that it was written.
type members[T any] []member[T]

type member[T any] struct {
	name  string
	value T
}

func (ms *members[T]) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		m := member[T]{name: fmt.Sprint(name)}
		if err := decoder.Decode(&m.value); err != nil {
			return err
		}
		*ms = append(*ms, m)
	}
	return nil
}

type shownCandidate struct {
	ID       string
	Score    float64
	Channels members[float64]
	Fields   members[json.RawMessage]
}

// printAnswer writes the JSON response to a query: for a person, as a table for each output.
func (p *printer) printAnswer(response []byte) error {
	var answer struct {
		Results  members[[]shownCandidate]
		Release  string
		Variant  string
		Degraded []fault.Error
		Warnings []string
		Took     float64 `json:"took_ms"`
	}
	if err := json.Unmarshal(response, &answer); err != nil {
		return fmt.Errorf("the answer is not that of a trawl node: %w", err)
	}
	return p.print(json.RawMessage(response), func(w io.Writer) {
		for _, output := range answer.Results {
			fmt.Fprintf(w, "%s: %d found\n", safe(output.name), len(output.value))
			candidateGrid(output.value).write(w)
			fmt.Fprintln(w)
		}
		for _, cause := range answer.Degraded {
			fmt.Fprintln(w, "degraded:", safe(cause.Message))
		}
		for _, warning := range answer.Warnings {
			fmt.Fprintln(w, "warning:", safe(warning))
		}
		if answer.Variant != "" {
			fmt.Fprintf(w, "variant %s, ", safe(answer.Variant))
		}
		fmt.Fprintf(w, "release %s, %.2f ms\n", safe(answer.Release), answer.Took)
	})
}

func candidateGrid(candidates []shownCandidate) (g grid) {
	if len(candidates) == 0 {
		return nil
	}
	header := []any{"#", "id", "score"}
	for _, field := range candidates[0].Fields {
		header = append(header, field.name)
	}
	g.add(append(header, "channels")...)
	for i, c := range candidates {
		row := []any{i + 1, c.ID, shortScore(c.Score)}
		for _, field := range c.Fields {
			row = append(row, fieldCell(field.value))
		}
		var channels []string
		for _, channel := range c.Channels {
			channels = append(channels, channel.name+" "+shortScore(channel.value))
		}
		g.add(append(row, strings.Join(channels, ", "))...)
	}
	return g
}

// shortScore keeps four digits, or all those of a large number such as a time.
func shortScore(score float64) string {
	if size := math.Abs(score); size >= 1000 && size < 1e15 {
		return strconv.FormatFloat(score, 'f', 0, 64)
	}
	return strconv.FormatFloat(score, 'g', 4, 64)
}

func fieldCell(raw json.RawMessage) string {
	const widest = 48
	var text string
	var list []string
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw)
		if json.Unmarshal(raw, &list) == nil {
			text = strings.Join(list, ", ")
		}
	}
	width := 0
	for letters := uniseg.NewGraphemes(text); letters.Next(); {
		width += letters.Width()
		if width > widest {
			from, _ := letters.Positions()
			return text[:from] + "…"
		}
	}
	return text
}
