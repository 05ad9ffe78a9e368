// Package testenv finds what some tests need beyond Go. When a thing is missing
// the test is skipped, or fails if CI=true.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing ends a test that lacks something.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	message := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatal(message)
	}
	t.Skip(message)
}

// A test starts in its package's folder. The paths of source files would not do: -trimpath removes them.
var start, _ = os.Getwd()

// Root returns the root of the checkout.
func Root() string {
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".ci", "run")); err == nil {
			return dir
		}
	}
	panic("testenv: " + start + " is not in a checkout")
}

// Shared returns a path in the folder of public data and scenarios beside the checkout.
func Shared(t testing.TB, path string) string {
	t.Helper()
	full := filepath.Join(Root(), "..", "shared", path)
	if _, err := os.Stat(full); err != nil {
		Missing(t, "this test needs ../shared/%s: %v", path, err)
	}
	return full
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "this test needs %s on PATH", name)
	}
	return path
}
