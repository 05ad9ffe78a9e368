package formats

import (
	"bytes"
	"runtime"
	"testing"
)

func TestAPageTakesOnlyTheMemoryThatItClaims(t *testing.T) {
	page := bytes.Repeat([]byte("trawl"), 3<<20)
	for _, codec := range boundedCodecs {
		compressed, err := codec.Encode(nil, page)
		if err != nil {
			t.Fatal(err)
		}
		if plain, err := codec.Decode(make([]byte, len(page)), compressed); err != nil || !bytes.Equal(plain, page) {
			t.Errorf("%s: the page came back otherwise: %v", codec, err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = codec.Decode(make([]byte, 100), compressed)
		runtime.ReadMemStats(&after)
		// Brotli needs some MiB of window for any page.
		if taken := after.TotalAlloc - before.TotalAlloc; err == nil || taken >= uint64(len(page)) {
			t.Errorf("%s: a page that claims 100 bytes took %d: %v", codec, taken, err)
		}
	}
}
