package source

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trawl/trawl/internal/source/cell"
)

const errTotals = cell.Ambiguous("looks like the label of a spreadsheet's row of totals; " +
	"set the table's totals to skip if it is one, and to keep if it is data")

// totalWords are what spreadsheets and people call a row of totals.
var totalWords = []string{
	"total", "totals", "grand total", "subtotal", "sub total", "sum", "total result", "total général", "total general",
	"total geral", "totale", "totale complessivo", "totaal", "eindtotaal", "totalt", "summe", "gesamt", "gesamtsumme",
	"gesamtergebnis", "summa", "итого", "всего", "合計", "合计", "総計", "总计", "합계",
}

func isTotal(c *cell.Cell) bool {
	label := c.Text
	if c.Kind == cell.Typed && strings.HasSuffix(label, ")") { // as in Total (EUR)
		label, _, _ = strings.Cut(label, "(")
		label = strings.TrimSpace(label)
	}
	// Most ids end in a digit, and are spared the search.
	if n := len(label); c.Kind != cell.Typed || n < 3 || n > 20 || label[n-1] <= '9' {
		return false
	}
	label = strings.TrimRight(label, " :")
	return slices.ContainsFunc(totalWords, func(word string) bool { return strings.EqualFold(word, label) })
}

// totalLabel finds the cell that makes a row one of totals: an id or, if an id is empty, any cell.
func (s *scan) totalLabel(cells []cell.Cell) *cell.Cell {
	for _, position := range s.idCells {
		if isTotal(&cells[position]) {
			return &cells[position]
		}
		for i := 0; cells[position].Kind == cell.Null && i < len(cells); i++ {
			if isTotal(&cells[i]) {
				return &cells[i]
			}
		}
	}
	return nil
}

// checkTotals refuses a row of totals. A label in lower case is as likely a word in a list,
// so it counts only in the file's last row.
func (s *scan) checkTotals(cells []cell.Cell) error {
	label := s.totalLabel(cells)
	if label == nil || s.Options.Totals != "" {
		return nil
	}
	err := fmt.Errorf("%s: %s %w", s.at, cell.Quote(label.Text), errTotals)
	if first, _ := utf8.DecodeRuneInString(label.Text); unicode.IsLower(first) {
		s.ifLast = err
		return nil
	}
	return err
}
