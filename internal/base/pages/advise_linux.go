package pages

import "golang.org/x/sys/unix"

func adviseHuge(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) } // only advice

// renewHuge also drops the small pages that the heap may have had there, which would stay. They come back as zeros.
func renewHuge(zeros []byte) {
	adviseHuge(zeros)
	_ = unix.Madvise(zeros, unix.MADV_DONTNEED)
}

// adviseFree lets the system take the pages if it needs them before they are next written.
func adviseFree(data []byte) { _ = unix.Madvise(data, unix.MADV_FREE) }
