package vector

import (
	"runtime/debug"
	"slices"
)

// raced cuts the long tests short, since the race detector slows them tenfold.
var raced = func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()
