// Package testbin runs the real trawl binary for end-to-end tests.
package testbin

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

// Build returns the path of the checkout's binary, or of the one that TRAWL_TEST_BINARY names.
// It lies in the user's cache folder, so that all test packages and benchmarks share one link.
var Build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("TRAWL_TEST_BINARY"); path != "" {
		_, err := os.Stat(path)
		return path, err
	}
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "trawl-test", fmt.Sprintf("%.6x", sha256.Sum256([]byte(testenv.Root()))))
	if err := errors.Join(err, os.MkdirAll(dir, 0o777)); err != nil {
		return "", err
	}
	// Another process must not run the file while the go command still writes it.
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(dir, "trawl")
	command := exec.Command("go", "build", "-o", path, "./tools/trawl")
	command.Dir, command.Env = testenv.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building trawl: %w\n%s", err, out)
	}
	return path, noteSources()
})

// noteSources reads the folders of the checkout, so that go test, which watches what
// a test reads, does not reuse a result after the binary's code has changed.
func noteSources() error {
	return filepath.WalkDir(testenv.Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
}

// Path returns the binary, built once for the test process.
func Path(t testing.TB) string {
	t.Helper()
	path, err := Build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Project is a temporary folder in which commands run.
type Project struct {
	Dir string
	Env []string // added to the environment of commands, as NAME=VALUE
	t   testing.TB
}

// New makes a project with the given files, by path.
func New(t testing.TB, files map[string]string) *Project {
	t.Helper()
	p := &Project{Dir: t.TempDir(), t: t}
	for name, content := range files {
		p.Write(name, content)
	}
	return p
}

// Write creates or replaces a file.
func (p *Project) Write(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
		p.t.Fatal(err)
	}
}

// Command prepares a command, which is killed when the test ends.
func (p *Project) Command(args ...string) *exec.Cmd {
	p.t.Helper()
	command := exec.CommandContext(p.t.Context(), Path(p.t), args...)
	command.Dir, command.Env = p.Dir, append(os.Environ(), p.Env...)
	return command
}

// Result is what a command left.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Try runs a command that may fail.
func (p *Project) Try(args ...string) Result {
	p.t.Helper()
	var stdout, stderr bytes.Buffer
	command := p.Command(args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		p.t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Run runs a command that must succeed.
func (p *Project) Run(args ...string) Result {
	p.t.Helper()
	result := p.Try(args...)
	if result.Status != 0 {
		p.t.Fatalf("trawl %s: exit status %d\n%s", strings.Join(args, " "), result.Status, result.Stderr)
	}
	return result
}

// JSON runs a command that must succeed, and decodes its output.
func (p *Project) JSON(into any, args ...string) {
	p.t.Helper()
	if out := p.Run(args...).Stdout; json.Unmarshal([]byte(out), into) != nil {
		p.t.Fatalf("trawl %s: the output does not fit %T:\n%s", strings.Join(args, " "), into, out)
	}
}

// Refused runs a command that must exit with 1 and a message that holds all the words.
func (p *Project) Refused(args []string, words ...string) {
	p.t.Helper()
	result := p.Try(args...)
	if result.Status != 1 {
		p.t.Fatalf("trawl %s: exit status %d, want 1\n%s%s", strings.Join(args, " "), result.Status, result.Stdout, result.Stderr)
	}
	for _, word := range words {
		if !strings.Contains(result.Stderr, word) {
			p.t.Errorf("trawl %s: the message lacks %q:\n%s", strings.Join(args, " "), word, result.Stderr)
		}
	}
}
