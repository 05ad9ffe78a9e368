package part

import (
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/table"
)

// Layout is how one kind of table is stored. Keys, fields and tombstones are stored alike in every kind; the layout
// adds the body, which is the rest of a row. docs/adding-a-table-kind.md says how to write one.
type Layout interface {
	// resolve fills in what the kind decides of a resolved schema.
	resolve(s *ResolvedSchema) error

	// checkRow refuses a body that would make a file unreadable. It returns the table's dim after the row.
	checkRow(row *table.Row, dim int) (int, error)

	// encode appends a row's body, which takes at least a byte, for its way to the writer. It is never stored.
	encode(dst []byte, row *table.Row) []byte

	// decode undoes encode, and returns the bytes that are left.
	decode(d Decoder, dim int, row *table.Row) []byte

	// newWriter starts the body of w's part.
	newWriter(w *Writer) bodyWriter

	// open checks and maps the body of p, whose keys are open. It sets p.body and p.Entries.
	open(p *Part, s *ResolvedSchema, dim int) error
}

// bodyWriter spools and then writes the sections that are particular to a kind.
type bodyWriter interface {
	// add takes a row or an entry. Writer.Add says what note and oldRow are.
	add(row *table.Row, note *uint32)

	// endKey follows the last add of a key.
	endKey(oldRow int32)

	write(file *partfile.Writer) error
}
