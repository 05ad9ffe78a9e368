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

// MarkEvery is how long after its mark a log may take updates without leaving a new one.
const MarkEvery = time.Minute

var logMarkPattern = regexp.MustCompile(`^(.+)\.(\d+)\.([A-Z2-7]+)\.mark$`)

// LogMark says that a local update log has a record of a table. It lies in the store, so that it
// outlasts the log.
type LogMark struct {
	Table string
	Stamp int64
	Log   string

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

func (m LogMark) name() string {
	return fmt.Sprintf("%s/%s.%d.%s.mark", logsDir, m.Table, m.Stamp, m.Log)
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
				marks = append(marks, LogMark{table, stamp, found[3], f.modified})
			}
		}
	}
	return marks, nil
}

// MarkLog stores a mark, unless its log has one for the table that is as late.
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
		if old.Stamp >= mark.Stamp {
			return nil
		}
		outdated = append(outdated, old)
	}
	if err := s.files.create(ctx, mark.name(), nil); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, old := range outdated {
		_ = s.files.remove(ctx, old.name()) // one that stays is still true
	}
	return nil
}
