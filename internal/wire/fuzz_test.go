package wire

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire/fb"
)

func requests(t testing.TB) [][]byte {
	return [][]byte{encoded(t, sampleRequest()), EncodeUpdate("items", []byte(`{"id": 1}`)), EncodeStatusRequest()}
}

func replies() [][]byte {
	return [][]byte{
		EncodeResult(nil, randomResult(rand.New(rand.NewPCG(1, 0)), 3))[0].Take(), EncodeApplied(table.Applied{Updates: 3, IgnoredColumns: []string{"x"}}).Take(), EncodeStatus([]byte("{}")).Take(),
		EncodeQueryFailure(&query.TracedError{Err: fault.Bad("no"), Trace: new(query.Trace)}).Take(),
	}
}

func readAsRequest(message []byte) {
	_, _, _ = DecodeQuery(message)
	_, _, _ = DecodeUpdate(message)
}

func readAsReply(message []byte) {
	var answer Answer
	if _, err := answer.Add(message); err == nil {
		asResult(&answer).AppendJSON(nil)
	}
	_, _ = DecodeApplied(message)
	_, _ = DecodeStatus(message)
}

// bounded fails if reading allocates far more than the bytes read.
func bounded(t *testing.T, read func([]byte), messages ...[]byte) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	allowed := uint64(1 << 20)
	for _, message := range messages {
		read(slices.Clip(message))
		allowed += 256 * uint64(len(message))
	}
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > allowed {
		t.Fatalf("allocated %d bytes for %x", spent, messages)
	}
}

func FuzzRequest(f *testing.F) { fuzz(f, readAsRequest, requests(f)) }

func FuzzReply(f *testing.F) { fuzz(f, readAsReply, replies()) }

func fuzz(f *testing.F, read func([]byte), seeds [][]byte) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message []byte) { bounded(t, read, message) })
}

func TestDamageAtEachByte(t *testing.T) {
	for _, sound := range append(requests(t), replies()...) {
		for at := range sound {
			damaged := [][]byte{sound[:at]}
			for _, b := range []byte{0, 0x7f, 0xff, sound[at] + 1, sound[at] - 4} {
				damaged = append(damaged, slices.Concat(sound[:at], []byte{b}, sound[at+1:]))
			}
			bounded(t, func(m []byte) { readAsRequest(m); readAsReply(m) }, damaged...)
		}
	}
}

func TestACutRequestIsDamaged(t *testing.T) {
	const padding = 8 // at most, after the last thing read
	sound := encoded(t, sampleRequest())
	for n := range len(sound) - padding {
		if _, _, err := DecodeQuery(sound[:n]); !errors.Is(err, ErrDamaged) {
			t.Fatalf("%d of %d bytes give %v", n, len(sound), err)
		}
	}
}

func TestOffsetsToOneStringCannotMultiplyIt(t *testing.T) {
	b := NewBuilder()
	long := b.PutString(strings.Repeat("x", 10_000))
	why := b.PutEach(1000, func(int) Offset { return long })
	fb.QueryRequestStart(b.Builder)
	fb.QueryRequestAddStored(b.Builder, long)
	fb.QueryRequestAddWhy(b.Builder, why)
	b.Finish(fb.QueryRequestEnd(b.Builder))
	if _, _, err := DecodeQuery(b.Take()); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
