package derive

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// folder stages files beside their places, and moves them in once all are written.
type folder struct {
	dir    string
	inputs []string // which it refuses to replace
	staged []string
}

func stagedPath(path string) string {
	return filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%d", filepath.Base(path), os.Getpid()))
}

func (f *folder) write(name string, content func(io.Writer) error) error {
	path := filepath.Join(f.dir, name)
	if f.isInput(path) {
		return fmt.Errorf("%s is an input, and would be overwritten; choose an --out that is not among the inputs", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(stagedPath(path))
	if err != nil {
		return err
	}
	f.staged = append(f.staged, path)
	buffered := bufio.NewWriter(file)
	if err = content(buffered); err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, file.Close())
}

func (f *folder) isInput(path string) bool {
	existing, err := os.Stat(path)
	if err != nil {
		return false
	}
	for _, input := range f.inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(existing, info) {
			return true
		}
	}
	return false
}

// publish moves the staged files into place, and lists them.
func (f *folder) publish() ([]string, error) {
	for _, path := range f.staged {
		if err := os.Rename(stagedPath(path), path); err != nil {
			return nil, err
		}
	}
	return f.staged, nil
}

// discard removes whatever was staged and not published.
func (f *folder) discard() {
	for _, path := range f.staged {
		os.Remove(stagedPath(path))
	}
}
