//go:build !linux

package source

import "os"

// hasWriter reports whether a file is known to be open for writing, which only Linux tells.
func hasWriter(*os.File) bool { return false }
