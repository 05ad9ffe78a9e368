package part

import (
	"github.com/trawl/trawl/index/internal/partfile"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// KV is the layout of a kv table. It has no body, and it alone indexes the fields that ask for it.
type KV struct{}

var _ Layout = KV{}

func (KV) resolve(s *ResolvedSchema) error {
	s.indexesFields = true
	for i, f := range s.Fields {
		if f.Invert && f.Type == value.Text {
			s.TextFields = append(s.TextFields, i)
		}
	}
	return nil
}

func (KV) checkRow(_ *table.Row, dim int) (int, error) { return dim, nil }

// encode writes a byte, so that a row with no fields is not nothing.
func (KV) encode(dst []byte, _ *table.Row) []byte { return append(dst, 0) }

func (KV) decode(d Decoder, _ int, _ *table.Row) []byte { return d.rest[1:] }

func (KV) newWriter(*Writer) bodyWriter { return noBody{} }

func (KV) open(p *Part, _ *ResolvedSchema, _ int) error {
	p.Entries = p.Rows
	return nil
}

type noBody struct{}

func (noBody) add(*table.Row, *uint32)      {}
func (noBody) endKey(int32)                 {}
func (noBody) write(*partfile.Writer) error { return nil }
