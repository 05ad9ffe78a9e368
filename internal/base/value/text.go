package value

import (
	"strings"

	"golang.org/x/text/unicode/norm"
)

// PlainText spells a value of type Text as tables hold it: trimmed, with its accents composed
// and its no-break spaces made plain.
func PlainText(text string) string {
	return norm.NFC.String(strings.ReplaceAll(strings.TrimSpace(text), "\u00a0", " "))
}
