package partfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// startFlush has the disk begin on some bytes of a file. Sync reports any failure.
func startFlush(file *os.File, from, to int64) {
	_ = unix.SyncFileRange(int(file.Fd()), from, to-from, unix.SYNC_FILE_RANGE_WRITE)
}
