package source

import (
	"context"
	"errors"
	"os"
	"time"
)

// quietTime is how long a file that looks unfinished is watched for another write.
const quietTime = 500 * time.Millisecond

var (
	errChanged = errors.New("it changed while it was read, so it is still being written; try again when it is finished")
	errInUse   = errors.New("it is still being written: a program has it open for writing; " +
		"try again when it is finished, or read a copy")
	errNoBytes = errors.New("it is empty (0 bytes), so its writer may not have finished; " +
		"if it is meant to be empty, delete it or put a file named _SUCCESS beside it")
)

// checkFinished refuses a file, once it is read, whose writer has not finished.
// Cut says that its last line has no ending.
func checkFinished(ctx context.Context, file File, content Content, cut bool) error {
	listed, isLocal := file.(localFile)
	open, isOpen := content.(*os.File)
	if !isLocal || !isOpen || listed.stamp == "" { // an object in a bucket appears whole
		return nil
	}
	var wait time.Duration
	if hasWriter(open) {
		wait = quietTime
	} else if cut {
		wait = min(quietTime, quietTime-time.Since(listed.time))
	}
	if wait > 0 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
	now, err := open.Stat()
	switch {
	case err != nil:
		return err
	case now.Size() != listed.size || !now.ModTime().Equal(listed.time):
		return errChanged
	case wait > 0 && hasWriter(open):
		return errInUse
	}
	return nil
}
