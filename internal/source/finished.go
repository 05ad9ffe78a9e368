package source

import (
	"context"
	"errors"
	"os"
	"time"
)

const (
	// quietTime is how long a file whose last line has no ending is watched for another write.
	quietTime = 500 * time.Millisecond
	// closeTime is how long a writer may take to close a file. A child that its writer forked meanwhile
	// holds it open until that child is scheduled and starts its program.
	closeTime = 5 * time.Second
	pollTime  = 20 * time.Millisecond
)

var (
	errChanged = errors.New("it changed while it was read, so it is still being written; try again when it is finished")
	errInUse   = errors.New("it is still being written: a program has it open for writing; " +
		"let that finish, close the file in it if it is an editor, or read a copy")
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
	settled := time.Now()
	if cut {
		settled = settled.Add(min(quietTime, quietTime-time.Since(listed.time)))
	}
	for deadline := time.Now().Add(closeTime); ; {
		inUse := hasWriter(open) // before the size is read, or a last write could come between the two
		info, err := open.Stat()
		switch now := time.Now(); {
		case err != nil:
			return err
		case info.Size() != listed.size || !info.ModTime().Equal(listed.time):
			return errChanged
		case !inUse && !now.Before(settled):
			return nil
		case inUse && now.After(deadline):
			return errInUse
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollTime):
		}
	}
}
