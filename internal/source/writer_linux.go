package source

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hasWriter reports whether a file is known to be open for writing, which the kernel tells by refusing
// a read lease. It answers only the file's owner, and a network file system refuses for other reasons too.
func hasWriter(f *os.File) bool {
	var system unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &system) != nil {
		return false
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing the file ends the lease too
	}
	return errors.Is(err, unix.EAGAIN)
}
