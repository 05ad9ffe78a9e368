package formats

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("a page is not of the size that it claims")

var zstdPages = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

// inflate fills dst exactly. The Parquet library's codecs would grow it to whatever src holds.
func inflate(codec format.CompressionCodec, dst, src []byte) error {
	switch codec {
	case format.Snappy:
		if n, err := snappy.DecodedLen(src); err != nil || n != len(dst) {
			return errPageSize
		}
		_, err := snappy.Decode(dst, src)
		return err
	case format.Lz4, format.Lz4Raw:
		if codec == format.Lz4 && inflateHadoop(dst, src) {
			return nil
		}
		if n, err := lz4.UncompressBlock(src, dst); err != nil || n != len(dst) {
			return errPageSize
		}
		return nil
	case format.Zstd:
		return inflateZstd(dst, src)
	case format.Gzip:
		plain, err := gzip.NewReader(bytes.NewReader(src))
		if err != nil {
			return err
		}
		return readExactly(dst, plain)
	case format.Brotli:
		return readExactly(dst, brotli.NewReader(bytes.NewReader(src)))
	}
	return fmt.Errorf("its codec is %s; write it with Snappy, gzip, Zstandard, Brotli or LZ4", codec)
}

func inflateZstd(dst, src []byte) error {
	decoder, err := zstdPages()
	if err != nil {
		return err
	}
	plain, err := decoder.DecodeAll(src, dst[:0])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || err == nil && len(plain) != len(dst) {
		return errPageSize
	}
	copy(dst, plain)
	return err
}

func readExactly(dst []byte, from io.Reader) error {
	if _, err := io.ReadFull(from, dst); err != nil {
		return err
	}
	if _, err := io.ReadFull(from, make([]byte, 1)); err != nil { // which also checks gzip's sum
		return ignoreEOF(err)
	}
	return errPageSize
}

// inflateHadoop reads LZ4 blocks that each follow their plain and compressed sizes.
// Other writers put one bare block under the same codec.
func inflateHadoop(dst, src []byte) bool {
	for len(src) >= 8 {
		plain, compressed := int(binary.BigEndian.Uint32(src)), int(binary.BigEndian.Uint32(src[4:]))
		src = src[8:]
		if plain > len(dst) || compressed > len(src) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:compressed], dst[:plain]); err != nil || n != plain {
			return false
		}
		dst, src = dst[plain:], src[compressed:]
	}
	return len(dst) == 0 && len(src) == 0
}
