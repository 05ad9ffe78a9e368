package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// printer writes results to standard output, as JSON or for a person, and notes to standard error.
type printer struct {
	json           bool
	stdout, stderr io.Writer
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// wantsJSON reports whether results are for a program rather than a person.
func (p *printer) wantsJSON() bool { return p.json || !isTerminal(p.stdout) }

// print writes a command's result: as JSON, or for a person through show.
func (p *printer) print(result any, show func(w io.Writer)) error {
	if p.wantsJSON() {
		encoder := json.NewEncoder(&safeJSON{out: p.stdout})
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	var text strings.Builder
	show(&text)
	_, err := io.WriteString(p.stdout, safeLines(text.String()))
	return err
}

// note writes a line to standard error.
func (p *printer) note(format string, args ...any) {
	fmt.Fprintln(p.stderr, safeLines(fmt.Sprintf(format, args...)))
}

// isUnsafe reports whether a character could drive or deceive a terminal.
func isUnsafe(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// safe spells out the unsafe characters.
func safe(text string) string {
	var out strings.Builder
	for _, r := range text {
		if isUnsafe(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func safeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = safe(line)
	}
	return strings.Join(lines, "\n")
}

// safeJSON passes on whole lines of JSON, with escapes for the unsafe characters that
// JSON allows in a string.
type safeJSON struct {
	out  io.Writer
	held []byte
}

func (s *safeJSON) Write(data []byte) (int, error) {
	s.held = append(s.held, data...)
	end := bytes.LastIndexByte(s.held, '\n') + 1
	lines := make([]byte, 0, end)
	for _, r := range string(s.held[:end]) {
		if r > '~' && isUnsafe(r) {
			lines = fmt.Appendf(lines, `\u%04x`, r)
		} else {
			lines = utf8.AppendRune(lines, r)
		}
	}
	s.held = slices.Delete(s.held, 0, end)
	_, err := s.out.Write(lines)
	return len(data), err
}

// grid is a table for a terminal. Its first row is the header.
type grid [][]string

// add appends a row of safe cells.
func (g *grid) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = safe(fmt.Sprint(cell))
	}
	*g = append(*g, row)
}

// write aligns by the width on screen, where text/tabwriter would count runes.
func (g grid) write(w io.Writer) {
	widths := map[int]int{}
	for _, row := range g {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	for _, row := range g {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", 2+widths[i]-uniseg.StringWidth(cell)))
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}
