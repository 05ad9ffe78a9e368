package store

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/internal/position"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

func sample() *Manifest {
	return &Manifest{
		Release: 7,
		Created: time.Unix(1e9, 0).UTC(),
		DAGs:    map[string]string{"feed": "{\"nodes\": [\"<é>\"]}\n"},
		Models:  map[string]Object{"m": {strings.Repeat("b", 64), 9}},
		Tables: map[string]Table{"t": {
			Schema:   table.Schema{Kind: table.KV, Key: "id", Fields: []table.Field{{Name: "f", Type: value.Text}}},
			Parts:    []table.Part{{Checksum: strings.Repeat("a", 64), Bytes: 3}},
			Position: position.Position{Topic: "updates", Offsets: map[int]int64{0: 1 << 60}},
		}},
	}
}

func TestEveryByteOfAManifestIsChecked(t *testing.T) {
	data := must(encode(sample()))
	if !same(must(decode(data)), sample()) {
		t.Fatal("the manifest does not come back as it went")
	}
	for i := range data {
		if _, err := decode(data[:i]); !errors.Is(err, ErrDamaged) {
			t.Fatalf("cut at byte %d: %v", i, err)
		}
		for bit := range 8 {
			damaged := slices.Clone(data)
			damaged[i] ^= 1 << bit
			if _, err := decode(damaged); err == nil {
				t.Fatalf("bit %d of byte %d is not checked", bit, i)
			}
		}
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	_, err := decode(bytes.Replace(must(encode(sample())), []byte(`"format": 4`), []byte(`"format": 5`), 1))
	wantError(t, err, "format version 5")
}

func TestAManifestOfVersion1Opens(t *testing.T) {
	body := must(unseal(must(encode(sample()))))
	if !same(must(decode(seal(1, body))), sample()) {
		t.Fatal("the manifest does not come back as it went")
	}
}

func TestAManifestCannotPointOutsideTheStore(t *testing.T) {
	m := sample()
	m.Models["m"] = Object{SHA256: "../../trawl.yaml"}
	_, err := decode(must(encode(m)))
	wantError(t, err, "is not an object")
}

func FuzzManifest(f *testing.F) {
	f.Add(must(encode(sample())))
	f.Add([]byte(`{"tables": {"t": {"schema": {"kind": "kvv", "fields": [{}]}, "parts": [null]}}}`))
	f.Add([]byte(`{"tables": {"t": null}, "models": {"m": null}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, seal(Format, data)} { // sealing gets past the checksum
			if m, err := decode(file); err == nil && !same(must(decode(must(encode(m)))), m) {
				t.Fatal("an accepted manifest changes when it is written again")
			}
		}
	})
}

func TestATopicOfVersion1IsLenientUntilTheNextRelease(t *testing.T) {
	m := sample()
	streamed := m.Tables["t"]
	streamed.Topic = "updates"
	m.Tables["streamed"] = streamed
	first := must(decode(seal(1, must(unseal(must(encode(m)))))))
	if !first.Tables["streamed"].LenientUntil.After(time.Now()) {
		t.Error("its messages are no longer read as they were")
	}
	want := first.Clone()
	want.Tables["new"] = streamed
	second := must(decode(must(encode(must(rebase(first, want, first))))))
	want = second.Clone()
	streamed.SourceRows++
	want.Tables["streamed"] = streamed
	for _, m := range []*Manifest{second, must(rebase(second, want, second))} {
		if got := m.Tables["streamed"].LenientUntil; !got.Equal(second.Created) || !m.Tables["new"].LenientUntil.IsZero() {
			t.Errorf("release %d is lenient until %v, and %v for a new table", m.Release, got, m.Tables["new"].LenientUntil)
		}
	}
}
