//go:build !linux

package partfile

import "os"

func startFlush(*os.File, int64, int64) {}
