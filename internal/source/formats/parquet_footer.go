package formats

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const parquetMagic = "PAR1"

// footer is the part of a file's metadata that reading needs. The library's own type
// refuses valid files, as it requires a value for every metadata key.
type footer struct {
	Schema []format.SchemaElement `thrift:"2,required"`
	Groups []rowGroup             `thrift:"4,required"`
}

type rowGroup struct {
	Columns []struct {
		Chunk chunk `thrift:"3,required"`
	} `thrift:"1,required"`
	NumRows int64 `thrift:"3,required"`
}

type chunk struct {
	Codec                format.CompressionCodec `thrift:"4,required"`
	NumValues            int64                   `thrift:"5,required"`
	TotalCompressedSize  int64                   `thrift:"7,required"`
	DataPageOffset       int64                   `thrift:"9,required"`
	DictionaryPageOffset int64                   `thrift:"11,optional"`
}

func readFooter(f *File) (*footer, error) {
	errNoFooter := errors.New("it does not end as such files do, so it is cut short, encrypted or of another format")
	var end [8]byte // the footer's length, and the magic
	if _, err := io.ReadFull(io.NewSectionReader(f.Content, max(0, f.Size-8), 8), end[:]); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(end[:]))
	if string(end[4:]) != parquetMagic || length > f.Size-8 {
		return nil, errNoFooter
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(f.Content, f.Size-8-length, length), data); err != nil {
		return nil, err
	}
	var ft footer
	return &ft, decodeThrift(bytes.NewReader(data), length, &ft)
}

var errClaim = errors.New("it claims more than the file holds")

func decodeThrift(from io.Reader, most int64, into any) error {
	return thrift.NewDecoder(boundedThrift{new(thrift.CompactProtocol).NewReader(from), most}).Decode(into)
}

// boundedThrift checks lengths, which the decoder would allocate unseen.
type boundedThrift struct {
	protocol
	most int64
}

// protocol lets the interface be embedded, as it has a method of its own name.
type protocol = thrift.Reader

func (b boundedThrift) ReadList() (thrift.List, error) {
	list, err := b.protocol.ReadList()
	if int64(list.Size) > b.most {
		return list, errClaim
	}
	return list, err
}

func (b boundedThrift) ReadBytes() ([]byte, error) {
	n, err := b.ReadLength()
	if err != nil {
		return nil, err
	}
	if int64(n) > b.most {
		return nil, errClaim
	}
	data := make([]byte, n)
	_, err = io.ReadFull(b.Reader(), data)
	return data, err
}

func (b boundedThrift) ReadString() (string, error) {
	data, err := b.ReadBytes()
	return string(data), err
}

// physical returns the schema with no annotations, some of which the library cannot decode.
func (ft *footer) physical() []format.SchemaElement {
	schema := make([]format.SchemaElement, len(ft.Schema))
	for i, e := range ft.Schema {
		schema[i] = format.SchemaElement{
			Name: e.Name, Type: e.Type, TypeLength: e.TypeLength, RepetitionType: e.RepetitionType,
			NumChildren: e.NumChildren,
		}
	}
	return schema
}

// topColumns opens an empty file of the given schema. Having no codec, its columns
// decode pages that are already decompressed.
func topColumns(schema []format.SchemaElement) ([]*parquet.Column, error) {
	metadata, err := thrift.Marshal(new(thrift.CompactProtocol), &format.FileMetaData{Version: 1, Schema: schema})
	if err != nil {
		return nil, err
	}
	magic, length := []byte(parquetMagic), binary.LittleEndian.AppendUint32(nil, uint32(len(metadata)))
	empty := slices.Concat(magic, metadata, length, magic)
	file, err := parquet.OpenFile(bytes.NewReader(empty), int64(len(empty)))
	if err != nil {
		return nil, err
	}
	return file.Root().Columns(), nil
}
