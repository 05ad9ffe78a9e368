package formats

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// pages reads the values of a column chunk. The library decodes each page, but its
// own page reader is not used: it lacks the older LZ4 codec, believes any size that
// a header claims, and grows its buffer without end on a damaged LZ4 page.
type pages struct {
	decoder    *parquet.Column
	chunk      *chunk
	from       *bufio.Reader
	largest    int // page, in bytes or values
	fileSize   int64
	dictionary parquet.Dictionary
	current    parquet.ValueReader
}

func (p *pages) start(f *File, chunk *chunk) {
	const readBytes, largestPage = 1 << 20, 256 << 20 // few reads, as a file may be far away
	offset := chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 && (chunk.DictionaryPageOffset < offset || offset == 0) {
		offset = chunk.DictionaryPageOffset
	}
	section := io.NewSectionReader(f.Content, offset, chunk.TotalCompressedSize)
	*p = pages{
		decoder: p.decoder, chunk: chunk, largest: max(largestPage, f.Limits.RowBytes), fileSize: f.Size,
		from: bufio.NewReaderSize(section, int(min(readBytes, chunk.TotalCompressedSize))),
	}
}

// read returns at least one value, or io.EOF at the end of the chunk.
func (p *pages) read(values []parquet.Value) (int, error) {
	for {
		if p.current != nil {
			n, err := p.current.ReadValues(values)
			if n > 0 || ignoreEOF(err) != nil {
				return n, ignoreEOF(err)
			}
			p.current = nil
		}
		if _, err := p.from.Peek(1); err != nil {
			return 0, err
		}
		if err := p.nextPage(); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
}

// nextPage gives each page fresh memory, as a row's strings may lie in two pages.
func (p *pages) nextPage() error {
	var h format.PageHeader
	if err := decodeThrift(p.from, p.fileSize, &h); err != nil {
		return err
	}
	v1 := &h.DataPageHeader.V
	v2 := &h.DataPageHeaderV2.V
	dictionary := &h.DictionaryPageHeader.V
	if int64(h.CompressedPageSize) > p.fileSize || int64(max(v1.NumValues, v2.NumValues)) > p.chunk.NumValues ||
		dictionary.NumValues/8 > h.UncompressedPageSize {
		return errClaim
	}
	if int(max(h.UncompressedPageSize, v1.NumValues, v2.NumValues)) > p.largest {
		return fmt.Errorf("a page holds over %d bytes, which is more than limits.row_bytes allows", p.largest)
	}
	data, err := p.body(&h)
	if err != nil {
		return err
	}
	var page parquet.Page
	switch h.Type {
	case format.DictionaryPage:
		p.dictionary, err = p.decoder.DecodeDictionary(wrap[parquet.DictionaryPageHeader](dictionary), data)
	case format.DataPage:
		page, err = p.decoder.DecodeDataPageV1(wrap[parquet.DataPageHeaderV1](v1), data, p.dictionary)
	case format.DataPageV2:
		page, err = p.decoder.DecodeDataPageV2(wrap[parquet.DataPageHeaderV2](v2), data, p.dictionary)
	}
	if page != nil && err == nil {
		p.current = page.Values()
	}
	return err
}

// wrap makes one of the library's page headers. Its exported decoders take them, yet
// each is a struct of one unexported pointer, with no constructor.
func wrap[Wrapper, Header any](header *Header) Wrapper { return *(*Wrapper)(unsafe.Pointer(&header)) }

// body reads a page and decompresses it. The levels of a version 2 page lie plain before its values.
func (p *pages) body(h *format.PageHeader) ([]byte, error) {
	data := make([]byte, h.CompressedPageSize)
	if _, err := io.ReadFull(p.from, data); err != nil {
		return nil, err
	}
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(data) {
		return nil, errors.New("a page fails its checksum")
	}
	v2 := &h.DataPageHeaderV2.V
	levels := int(v2.RepetitionLevelsByteLength + v2.DefinitionLevelsByteLength)
	if p.chunk.Codec == format.Uncompressed || (v2.IsCompressed.Valid && !v2.IsCompressed.V) || levels == len(data) {
		return data, nil
	}
	plain := make([]byte, h.UncompressedPageSize)
	copy(plain, data[:levels])
	return plain, inflate(p.chunk.Codec, plain[levels:], data[levels:])
}
