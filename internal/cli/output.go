package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// wantsJSON reports whether results are for a program rather than a person.
func (a *app) wantsJSON() bool { return a.json || !isTerminal(a.stdout) }

// print writes a command's result: as JSON, or for a person through show.
func (a *app) print(result any, show func(w io.Writer)) error {
	if a.wantsJSON() {
		encoder := json.NewEncoder(a.stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	var text strings.Builder
	show(&text)
	_, err := io.WriteString(a.stdout, safeLines(text.String()))
	return err
}

// note writes a line to standard error.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.stderr, safeLines(fmt.Sprintf(format, args...)))
}

// safe spells out the characters with which text could drive or deceive a terminal.
func safe(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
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
