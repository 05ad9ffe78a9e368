package source

import (
	"context"
	"errors"

	"github.com/trawl/trawl/internal/limits"
	"github.com/trawl/trawl/internal/table"
)

func (in Input) Records(ctx context.Context, columns []Column, each func(*Record) error) (Report, error) {
	return Report{}, errors.ErrUnsupported
}
func (in Input) Describe(ctx context.Context, required ...string) ([]Column, error) {
	return nil, errors.ErrUnsupported
}
func (in Input) Rows(ctx context.Context, schema *table.Schema, each func(*table.Row, Origin) error) (Report, error) {
	return Report{}, errors.ErrUnsupported
}
func (in Input) UpdateLines(ctx context.Context, schema *table.Schema, each func(line []byte, at Origin) error) (Report, error) {
	return Report{}, errors.ErrUnsupported
}
func CheckWhere(schema *table.Schema, where string, lim limits.Limits) error {
	return errors.ErrUnsupported
}

type Decoder struct{}

func NewDecoder(schema *table.Schema, options Options, lim limits.Limits) *Decoder { return &Decoder{} }
func (d *Decoder) Decode(row []byte) (table.Update, error) {
	return table.Update{}, errors.ErrUnsupported
}
func (d *Decoder) DecodeKey(key []byte) (table.Update, error) {
	return table.Update{}, errors.ErrUnsupported
}

type Encoder struct{}

func NewEncoder(schema *table.Schema, options Options) *Encoder    { return &Encoder{} }
func (e *Encoder) AppendRow(dst []byte, row *table.Row) []byte     { return dst }
func (e *Encoder) AppendUpdate(dst []byte, u *table.Update) []byte { return dst }
