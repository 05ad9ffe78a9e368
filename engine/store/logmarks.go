package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"time"
)

const logsDir = "logs"

// MarkEvery is how long after an open mark a log may take updates without leaving a new one.
const MarkEvery = time.Minute

var logMarkPattern = regexp.MustCompile(`^(.+)\.(\d+)\.([A-Z2-7]+)\.(mark|open)$`)

// LogMark says that a local update log has a record of a table. It lies in the store, so that it
// outlasts the log.
type LogMark struct {
	Table string
	Stamp int64
	Log   string
	Open  bool // records may follow it for MarkEvery with no new mark

	Stored time.Time // by the store's clock
}

// Time returns when the record was written. Stamps never go back, so they stay ahead after a clock that was.
func (m LogMark) Time() time.Time {
	stamp := time.UnixMicro(m.Stamp)
	if stamp.Sub(m.Stored) > time.Minute {
		return m.Stored
	}
	return stamp
}

// Until returns a time after which the log has taken no record without leaving another mark.
func (m LogMark) Until() time.Time {
	if m.Open {
		return m.Time().Add(MarkEvery)
	}
	return m.Time()
}

func (m LogMark) name() string {
	ending := "mark"
	if m.Open {
		ending = "open"
	}
	return fmt.Sprintf("%s/%s.%d.%s.%s", logsDir, m.Table, m.Stamp, m.Log, ending)
}

// LogMarks returns the marks of a table.
func (s *Store) LogMarks(ctx context.Context, table string) (marks []LogMark, err error) {
	files, err := s.files.list(ctx, logsDir)
	if err != nil {
		return nil, fmt.Errorf("listing the marks of update logs: %w", err)
	}
	for _, f := range files {
		if found := logMarkPattern.FindStringSubmatch(f.name); found != nil && found[1] == table {
			if stamp, err := strconv.ParseInt(found[2], 10, 64); err == nil {
				marks = append(marks, LogMark{table, stamp, found[3], found[4] == "open", f.modified})
			}
		}
	}
	return marks, nil
}

// ErrOldMarkStays says that a mark was stored, but not one before it removed. That one is still true.
var ErrOldMarkStays = errors.New("an outdated mark of the update log could not be removed from the store")

// MarkLog stores a mark, unless its log has one for the table that is as late. A closed mark follows an open one
// of the same stamp.
func (s *Store) MarkLog(ctx context.Context, mark LogMark) error {
	marks, err := s.LogMarks(ctx, mark.Table)
	if err != nil {
		return err
	}
	var outdated []LogMark
	for _, old := range marks {
		if old.Log != mark.Log {
			continue
		}
		if old.Stamp > mark.Stamp || old.Stamp == mark.Stamp && (mark.Open || !old.Open) {
			return nil
		}
		outdated = append(outdated, old)
	}
	if err := s.files.create(ctx, mark.name(), nil); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, old := range outdated {
		if err := s.files.remove(ctx, old.name()); err != nil {
			return fmt.Errorf("%w: %w", ErrOldMarkStays, err)
		}
	}
	return nil
}
