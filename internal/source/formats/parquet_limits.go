package formats

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// This file is the remedy for the library's trust in a damaged file. It has no setting for
// any of this: it panics, allocates what a page claims, and inflates a page without bound.

var (
	errClaim    = errors.New("a page claims more than the file holds")
	errPageSize = errors.New("a page is not of the size that it claims")
)

// recoverPanic turns the library's panics on damaged files into errors.
func recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}

// checkPages bounds what the pages of a chunk claim to hold, which the library allocates as it is told.
func checkPages(f *File, chunk *format.ColumnMetaData) error {
	const largestPage, headerBytes = 256 << 20, 256
	largest := max(largestPage, f.Limits.RowBytes)
	offset := chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 && (chunk.DictionaryPageOffset < offset || offset == 0) {
		offset = chunk.DictionaryPageOffset
	}
	section := io.NewSectionReader(f.Content, offset, chunk.TotalCompressedSize)
	from := bufio.NewReaderSize(section, headerBytes)
	decoder := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(from))
	for left := chunk.NumValues; left > 0; {
		var h format.PageHeader
		if err := decoder.Decode(&h); err != nil {
			return err
		}
		values := max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues)
		left -= int64(values)
		if h.CompressedPageSize < 0 || int64(h.CompressedPageSize) > f.Size || left < 0 ||
			h.DictionaryPageHeader.V.NumValues/8 > h.UncompressedPageSize {
			return errClaim
		}
		if int(max(h.UncompressedPageSize, values)) > largest {
			return fmt.Errorf("a page holds over %d bytes, which is more than limits.row_bytes allows", largest)
		}
		if _, err := section.Seek(int64(h.CompressedPageSize)-int64(from.Buffered()), io.SeekCurrent); err != nil {
			return err
		}
		from.Reset(section)
	}
	return nil
}

// boundedCodec decompresses a page into the room that its header claims. The library's own
// codecs would grow that to whatever the page holds. Its LZ4 is bounded already.
type boundedCodec struct {
	compress.Codec
	decode func(dst, src []byte) ([]byte, error)
}

func (c boundedCodec) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 { // as in a version 2 page of only nulls
		return dst[:0], nil
	}
	return c.decode(dst, src)
}

var boundedCodecs = []compress.Codec{
	boundedCodec{&parquet.Snappy, func(dst, src []byte) ([]byte, error) {
		if n, _ := snappy.DecodedLen(src); n > len(dst) { // Decode reports a damaged length
			return nil, errPageSize
		}
		return snappy.Decode(dst, src)
	}},
	boundedCodec{&parquet.Zstd, func(dst, src []byte) ([]byte, error) {
		decoder, err := zstdPages()
		if err != nil {
			return nil, err
		}
		plain, err := decoder.DecodeAll(src, dst[:0])
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return nil, errPageSize
		}
		return plain, err
	}},
	boundedCodec{&parquet.Gzip, func(dst, src []byte) ([]byte, error) {
		plain, err := gzip.NewReader(bytes.NewReader(src))
		if err != nil {
			return nil, err
		}
		return readInto(dst, plain)
	}},
	boundedCodec{&parquet.Brotli, func(dst, src []byte) ([]byte, error) {
		return readInto(dst, brotli.NewReader(bytes.NewReader(src)))
	}},
}

var zstdPages = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

func readInto(dst []byte, from io.Reader) ([]byte, error) {
	plain := bytes.NewBuffer(dst[:0])
	if _, err := plain.ReadFrom(io.LimitReader(from, int64(len(dst))+1)); err != nil {
		return nil, err
	}
	if plain.Len() > len(dst) {
		return nil, errPageSize
	}
	return plain.Bytes(), nil
}
