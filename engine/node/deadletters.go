package node

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/replay"
)

// deadLetterBytes is the size at which a table's file becomes TABLE.1.jsonl, in place
// of the last that did.
const deadLetterBytes = 64 << 20

// letter is an update that could not be applied. Text that is not UTF-8 goes in the
// base64 fields, so that nothing of it is lost.
type letter struct {
	From        string    `json:"from"`
	Key         string    `json:"key,omitempty"`
	Value       string    `json:"value,omitempty"`
	KeyBase64   []byte    `json:"key_base64,omitempty"`
	ValueBase64 []byte    `json:"value_base64,omitempty"`
	Cause       string    `json:"cause"`
	Time        time.Time `json:"time"`
}

// identity is the same for an update however often it is replayed.
func (l *letter) identity() uint64 { return xxhash.Sum64String(l.From + l.Key + l.Value) }

func (t *liveTable) deadLetter(s replay.Stored, cause error) {
	if t.deadLetterCount.Add(1) == 1 {
		t.logger.Warn("an update cannot be applied; a serving node keeps it and any more in data_dir/dead-letters",
			"table", t.name, "error", cause)
	}
	if t.deadLetters == nil {
		return
	}
	l := &letter{From: s.Origin(t.entry.Topic), Cause: cause.Error(), Time: time.Now().UTC()}
	if utf8.Valid(s.Key) && utf8.Valid(s.Value) {
		l.Key, l.Value = string(s.Key), string(s.Value)
	} else {
		l.KeyBase64, l.ValueBase64 = s.Key, s.Value
	}
	discarded, err := t.deadLetters.keep(t.name, l)
	if err != nil {
		t.warn("dead letters", "a dead letter could not be kept: %v", err)
	}
	if discarded {
		t.warn("old dead letters", "the oldest dead letters were deleted to make room; to keep the next, move %s.1.jsonl "+
			"out of data_dir/dead-letters", t.name)
	}
}

// deadLetters is a JSON Lines file for each table.
type deadLetters struct {
	dir  string
	mu   invariants.Mutex
	kept map[string]map[uint64]bool // by table, the identities in its file
}

func newDeadLetters(dataDir string) *deadLetters {
	return &deadLetters{dir: filepath.Join(dataDir, "dead-letters"), kept: map[string]map[uint64]bool{}}
}

// keep reports whether it has deleted older letters.
func (d *deadLetters) keep(name string, l *letter) (discarded bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	path := filepath.Join(d.dir, name+".jsonl")
	if d.kept[name] == nil {
		d.kept[name] = identitiesIn(path)
	}
	if d.kept[name][l.identity()] {
		return false, nil
	}
	if err := os.MkdirAll(d.dir, 0o750); err != nil {
		return false, err
	}
	if info, err := os.Stat(path); err == nil && info.Size() >= deadLetterBytes {
		older := filepath.Join(d.dir, name+".1.jsonl")
		_, absent := os.Stat(older)
		if err := os.Rename(path, older); err != nil {
			return false, err
		}
		discarded = absent == nil
		clear(d.kept[name])
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return discarded, err
	}
	err = errors.Join(json.NewEncoder(file).Encode(l), file.Close())
	d.kept[name][l.identity()] = err == nil
	return discarded, err
}

// identitiesIn passes over what it cannot read: at worst a letter is kept twice.
func identitiesIn(path string) map[uint64]bool {
	found := map[uint64]bool{}
	data, _ := os.ReadFile(path)
	for line := range bytes.Lines(data) {
		var l letter
		if json.Unmarshal(line, &l) == nil {
			found[l.identity()] = true
		}
	}
	return found
}
