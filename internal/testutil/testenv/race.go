package testenv

import (
	"runtime/debug"
	"slices"
)

// Raced tells whether the race detector is on, which slows tests tenfold and empties pools at random.
var Raced = func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()
