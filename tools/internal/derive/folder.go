package derive

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// folder stages files beside their final paths, and moves them in once all are written.
type folder struct {
	dir    string
	inputs []string // which it refuses to replace
	staged []stagedFile
}

type stagedFile struct {
	*renameio.PendingFile
	path string
}

func (f *folder) write(name string, content func(io.Writer) error) error {
	path := filepath.Join(f.dir, name)
	if f.isInput(path) {
		return fmt.Errorf("%s is an input, and would be overwritten; choose an --out that is not among the inputs",
			path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	f.staged = append(f.staged, stagedFile{file, path})
	buffered := bufio.NewWriter(file)
	if err := content(buffered); err != nil {
		return err
	}
	return buffered.Flush()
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
	var paths []string
	for _, file := range f.staged {
		if err := file.CloseAtomicallyReplace(); err != nil {
			return nil, err
		}
		paths = append(paths, file.path)
	}
	return paths, nil
}

// discard removes whatever was staged and not published.
func (f *folder) discard() {
	for _, file := range f.staged {
		_ = file.Cleanup() // a hidden file that stays does no harm
	}
}
