package eval

import "regexp"

// formulaLike is what a spreadsheet would run, after any apostrophes. A negative whole number is harmless.
var (
	formulaLike = regexp.MustCompile(`^'*[-+=@\t\r＝＋－＠]`)
	negative    = regexp.MustCompile(`^'*-[0-9]+$`)
)

// EscapeID writes an id for a holdout, with an apostrophe before it if a spreadsheet would take it for a formula.
func EscapeID(id string) string {
	if formulaLike.MatchString(id) && !negative.MatchString(id) {
		return "'" + id
	}
	return id
}

// unescapeID undoes EscapeID.
func unescapeID(cell string) string {
	if len(cell) > 1 && cell[0] == '\'' && EscapeID(cell[1:]) == cell {
		return cell[1:]
	}
	return cell
}
