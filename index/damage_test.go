package index

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/table"
)

// sample is a small part that has been through updates and a fold, and so has every kind of section.
type sample struct {
	options OpenOptions
	data    []byte
}

func newSample(t testing.TB, kind table.Kind) sample {
	d := newDice(5, 24)
	schema := d.schema(kind)
	for schema.Version == "" || len(schema.Fields) < 3 {
		schema = d.schema(kind)
	}
	o := OpenOptions{Schema: schema, Parts: 1, Dictionary: new(ids.Dictionary), Cache: NewCache(CacheOptions{})}
	s := applied(t, openRows(t, o, d.rows(schema, 30)), fill(make([]table.Update, 20), func() table.Update { return d.update(schema) })...)
	o.Files = must(s.Fold(t.Context(), FoldOptions{Output: Output{Dir: t.TempDir()}})).Parts
	return sample{o, must(os.ReadFile(o.Files[0].Path))}
}

func samples(t testing.TB) []sample {
	return []sample{newSample(t, table.KV), newSample(t, table.KVV), newSample(t, table.Dense)}
}

// with returns the options that open other bytes in the sample's place.
func (s sample) with(dir string, data []byte) OpenOptions {
	o := s.options
	o.Files, o.Dictionary = slices.Clone(o.Files), new(ids.Dictionary)
	o.Files[0].Path = filepath.Join(dir, "damaged")
	check(os.WriteFile(o.Files[0].Path, data, 0o600))
	return o
}

func TestEveryFlipAndCutIsNoticed(t *testing.T) {
	dir := t.TempDir()
	for _, s := range samples(t) {
		for i := 0; i < len(s.data); i += 1 + len(s.data)/150 {
			flipped := slices.Clone(s.data)
			flipped[i] ^= 1 << (i % 8)
			for _, data := range [][]byte{flipped, s.data[:i]} {
				o := s.with(dir, data)
				verified := Verify(t.Context(), o.Files[0])
				o.Files[0].Bytes = 0
				if _, err := Open(t.Context(), o); err == nil || verified == nil {
					t.Fatalf("%s with damage at byte %d of %d: Open gave %v, and Verify %v", o.Schema.Kind, i, len(data), err, verified)
				}
			}
		}
	}
}

func TestOtherVersionsAndSchemasAreRefusedByName(t *testing.T) {
	s := newSample(t, table.KV)
	newer := slices.Clone(s.data)
	newer[8] = 2
	_, err := Open(t.Context(), s.with(t.TempDir(), newer))
	wantError(t, err, "damaged", "format version 2", "reads version 1")
	o := s.options
	o.Schema = &table.Schema{Kind: table.KV}
	_, err = Open(t.Context(), o)
	wantError(t, err, "other fields")
	o.Schema, o.Parts = s.options.Schema, 2
	_, err = Open(t.Context(), o)
	wantError(t, err, "part 0 of 1", "part 0 of 2")
}

var listedSection = regexp.MustCompile(`"offset":(\d+),"length":(\d+),"xxh64":"\d+"`)

// forge changes a byte of the sections and makes the checksums agree, so that the damage reaches the readers.
func forge(data []byte, at uint32, mask byte) []byte {
	end := len(data) - 16
	start := end - int(binary.LittleEndian.Uint64(data[end:]))
	body := slices.Clone(data[:start])
	body[int(at)%start] ^= mask
	directory := listedSection.ReplaceAllFunc(data[start:end], func(entry []byte) []byte {
		numbers := listedSection.FindStringSubmatch(string(entry))
		offset, length := must(strconv.Atoi(numbers[1])), must(strconv.Atoi(numbers[2]))
		return fmt.Appendf(nil, `"offset":%d,"length":%d,"xxh64":"%d"`, offset, length, xxhash.Sum64(body[offset:][:length]))
	})
	trailer := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(len(directory))), xxhash.Sum64(directory))
	return bytes.Join([][]byte{body, directory, trailer}, nil)
}

// readForged reports whether the part opened. Its answers may be errors or wrong, but nothing may panic.
func readForged(t *testing.T, dir string, s sample, at uint32, mask byte) bool {
	o := s.with(dir, forge(s.data, at, mask))
	o.Files[0].Bytes, o.Disk = 0, at%2 == 0
	opened, err := Open(t.Context(), o)
	if err != nil {
		return false
	}
	defer opened.Release()
	d := newDice(uint64(at), 24)
	changed := must(opened.Apply(fill(make([]table.Update, 5), func() table.Update { return d.update(o.Schema) })))
	defer changed.Release()
	c := newCall(o.Dictionary)
	keys := fill(make([]ids.Handle, 24), func() ids.Handle { return c.IDs.Handle(testID(d.IntN(24))) })
	_ = changed.Each(t.Context(), func(*table.Row) error { return nil })
	switch o.Schema.Kind {
	case table.KV:
		p := d.predicate(o.Schema, 2)
		_, _, _ = changed.Rows().Fetch(c, keys, everyField(o.Schema))
		_, _ = changed.Rows().Match(c, &p, 1000)
		_, _ = changed.Rows().Search(c, &table.Search{K: 5, Where: &p, HasText: d.oneIn(2), Fields: firstField, Text: "red tea cup"})
	case table.KVV:
		_, _ = changed.Lists().Fetch(c, keys, math.MaxInt, everyField(o.Schema))
	default:
		_, _ = changed.Vectors().Nearest(c, &table.Nearest{Queries: [][]float32{d.vector()}, K: 5, Exclude: keys[:3]})
	}
	return true
}

func TestForgedPartsNeverPanic(t *testing.T) {
	dir, d := t.TempDir(), newDice(1, 0)
	for _, s := range samples(t) {
		if !readForged(t, dir, s, 0, 0) {
			t.Fatal("a part with fresh checksums and no damage does not open")
		}
		for range 150 {
			readForged(t, dir, s, d.Uint32(), 1<<d.IntN(8))
		}
	}
}

func FuzzForgedPart(f *testing.F) {
	all, dir := samples(f), f.TempDir()
	f.Add(uint8(0), uint32(64), byte(1))
	f.Fuzz(func(t *testing.T, kind uint8, at uint32, mask byte) { readForged(t, dir, all[kind%3], at, mask) })
}
