package formats

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

func TestAPageTakesOnlyTheMemoryThatItClaims(t *testing.T) {
	page := bytes.Repeat([]byte("trawl"), 3<<20)
	for _, codec := range []format.CompressionCodec{
		format.Snappy, format.Gzip, format.Brotli, format.Zstd, format.Lz4Raw,
	} {
		compressed, err := parquet.LookupCompressionCodec(codec).Encode(nil, page)
		if err != nil {
			t.Fatal(err)
		}
		plain := make([]byte, len(page)+1)
		if inflate(codec, plain, compressed) == nil {
			t.Errorf("%s: a page passed for a larger one", codec)
		}
		clear(plain)
		if err := inflate(codec, plain[1:], compressed); err != nil || !bytes.Equal(plain[1:], page) {
			t.Errorf("%s: the page came back otherwise: %v", codec, err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err = inflate(codec, make([]byte, 100), compressed)
		runtime.ReadMemStats(&after)
		// Brotli needs some MiB of window for any page.
		if taken := after.TotalAlloc - before.TotalAlloc; err == nil || taken >= uint64(len(page)) {
			t.Errorf("%s: a page that claims 100 bytes took %d: %v", codec, taken, err)
		}
	}
}
