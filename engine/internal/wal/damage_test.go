package wal

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/internal/position"
)

// sampleLog has a bucket within its parent's page, a branch page, long records, a shared one and free pages.
type sampleLog struct {
	data    []byte
	records map[string][]string
}

func newSampleLog(t testing.TB) sampleLog {
	dir := t.TempDir()
	o, s := own(t, dir), sampleLog{records: map[string][]string{}}
	for i := range 14 {
		table, data := "long", fmt.Sprint(i, strings.Repeat("x", 600+i%5/4*5000))
		if i%6 == 1 {
			table, data = "short", fmt.Sprint(i)
		}
		s.records[table] = append(s.records[table], data)
		add(o, table, data)
	}
	events := strings.Repeat("e", leastSharedBytes)
	must(o.AppendAll([]Batch{{Table: "long", Data: []byte(events)}, {Table: "short", Data: []byte(events)}}))
	s.records["long"], s.records["short"] = append(s.records["long"], events), append(s.records["short"], events)
	s.data = must(os.ReadFile(filepath.Join(dir, fileName)))
	return s
}

// expectWholeOrRefused reports whether a log with these bytes was taken as sound.
func (s sampleLog) expectWholeOrRefused(t *testing.T, dir string, data []byte) bool {
	path := filepath.Join(dir, fileName)
	defer os.Remove(path)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	checkedLogs.Delete(Unlocked(dir))
	verified := Verify(t.Context(), dir)
	if verified != nil && !strings.Contains(verified.Error(), "damaged") {
		t.Fatalf("verify gave %v", verified)
	}
	o, err := Own(dir)
	if err != nil {
		if verified == nil {
			t.Fatalf("verify passed a log that does not open: %v", err)
		}
		return false
	}
	defer o.Close()
	for table, want := range s.records {
		if _, err := o.Append(Batch{Table: table, Data: []byte("new")}); err == nil {
			want = append(slices.Clone(want), "new")
		}
		if got, err := readAll(o, table, position.Position{}); err != nil && verified == nil {
			t.Fatalf("verify passed a log that does not read: %v", err)
		} else if err == nil && !slices.Equal(got, want) {
			t.Fatalf("table %s silently reads as %.8q, not %.8q", table, got, want)
		}
	}
	return verified == nil
}

func TestEveryFlipAndCutIsHarmlessOrNoticed(t *testing.T) {
	s, dir, page := newSampleLog(t), t.TempDir(), os.Getpagesize()
	if !s.expectWholeOrRefused(t, dir, s.data) {
		t.Fatal("a sound log was refused")
	}
	refused := 0
	for start := 0; start < len(s.data) && s.data[start+8] != 0; start += page {
		s.expectWholeOrRefused(t, dir, s.data[:start])
		for at := start + start/page%5; at < start+160; at += 5 { // a page's structure is at its start
			flipped := slices.Clone(s.data)
			flipped[at] ^= 1 << (at % 3)
			if !s.expectWholeOrRefused(t, dir, flipped) {
				refused++
			}
		}
	}
	if refused == 0 {
		t.Error("no flip was noticed")
	}
}

func TestABranchKeyThatIsStillInOrderIsNoticed(t *testing.T) {
	s, page := newSampleLog(t), os.Getpagesize()
	for start := 0; start < len(s.data); start += page {
		if u16(s.data[start+8:]) != branchPage {
			continue
		}
		data := slices.Clone(s.data)
		last := data[start+pageHeader+elementSize*int(u16(data[start+10:])-1):]
		key := last[u32(last):]
		binary.BigEndian.PutUint64(key, binary.BigEndian.Uint64(key)-1)
		if (&pages{data: data}).check() != nil { // earlier copies of the page are free, and do not matter
			return
		}
	}
	t.Error("no such damage was noticed")
}

func TestPagesStaySoundThroughTrims(t *testing.T) {
	dir, r := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	o := own(t, dir)
	var stamps []int64
	for range 12 {
		for range r.IntN(120) {
			stamps = append(stamps, must(o.Append(Batch{Table: "t", Data: make([]byte, r.IntN(6000))})).Stamp)
		}
		stamps = stamps[r.IntN(len(stamps)/3):]
		must(o.file.trim("t", []position.Position{{Log: o.file.name, Stamp: stamps[0]}}))
		must(o.file.check())
	}
}

func FuzzFlippedLog(f *testing.F) {
	s, dir, page := newSampleLog(f), f.TempDir(), os.Getpagesize()
	f.Add(uint8(0), uint8(commitAt), byte(1))
	f.Add(uint8(1), uint8(commitAt), byte(1))
	f.Fuzz(func(t *testing.T, number, at uint8, mask byte) {
		flipped := slices.Clone(s.data)
		flipped[(int(number)*page+int(at))%len(flipped)] ^= mask
		s.expectWholeOrRefused(t, dir, flipped)
	})
}

// FuzzPages needs no file, so it tries far more structures. None may panic.
func FuzzPages(f *testing.F) {
	s, page := newSampleLog(f), os.Getpagesize()
	f.Add(uint8(4), uint8(pageHeader), []byte{1, 0, 0, 0})
	f.Fuzz(func(_ *testing.T, number, at uint8, patch []byte) {
		data := slices.Clone(s.data)
		copy(data[(int(number)*page+int(at))%len(data):], patch)
		_ = (&pages{data: data}).check()
	})
}

func TestNothingIsAcknowledgedIntoALogThatHasGone(t *testing.T) {
	for name, harm := range map[string]func(string) error{
		"removed": os.Remove,
		"cut":     func(path string) error { return os.Truncate(path, 0) },
	} {
		dir := t.TempDir()
		o := own(t, dir)
		add(o, "t", "a")
		if err := harm(filepath.Join(dir, fileName)); err != nil {
			t.Fatal(err)
		}
		_, appending := o.Append(Batch{Table: "t", Data: []byte("b")})
		_, reading := o.Read("t", position.Position{})
		for _, err := range []error{appending, reading} {
			if err == nil || !strings.Contains(err.Error(), "while in use") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}
