package partfile

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"
)

// A file goes to the disk as it is written. All at once, in the final sync, it would hold up everything else.
const flushEvery = 4 << 20

// Writer writes a file from start to end. A failure to write shows in Finish.
type Writer struct {
	file     *os.File
	out      *bufio.Writer
	whole    hash.Hash
	current  *xxhash.Digest
	size     int64
	flushed  int64 // how much the disk has been told to take
	sections []section
	inherits *inheritance
}

// Create starts a file. It replaces an older one without writing into it, as that one may be mapped.
func Create(path string) (*Writer, error) { return create(path, magic) }

func create(path string, start string) (*Writer, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file, whole: sha256.New(), current: xxhash.New()}
	w.out = bufio.NewWriterSize(io.MultiWriter(file, w.whole), 256<<10)
	w.Append(binary.LittleEndian.AppendUint64([]byte(start), Version))
	return w, nil
}

// Begin starts a section, which takes what is appended from now on.
func (w *Writer) Begin(name string) {
	w.endSection()
	w.Append(make([]byte, padding(w.size)))
	w.current.Reset()
	w.sections = append(w.sections, section{Name: name, Offset: w.size})
}

// Append adds bytes to the current section.
func (w *Writer) Append(data []byte) {
	_, _ = w.out.Write(data) // Flush reports the first failure
	_, _ = w.current.Write(data)
	w.size += int64(len(data))
	if w.size-w.flushed >= flushEvery {
		to := (w.size - int64(w.out.Buffered())) &^ (flushEvery/2 - 1) // no page that will be written again
		startFlush(w.file, w.flushed, to)
		w.flushed = to
	}
}

// Section writes a whole section.
func (w *Writer) Section(name string, data []byte) {
	w.Begin(name)
	w.Append(data)
}

func (w *Writer) endSection() {
	if len(w.sections) > 0 {
		last := &w.sections[len(w.sections)-1]
		last.Length, last.Checksum = w.size-last.Offset, w.current.Sum64()
	}
}

// Finish writes the directory, with about in it, and syncs. It returns the file's size and SHA-256.
func (w *Writer) Finish(about any) (size int64, checksum string, err error) {
	w.endSection()
	contents := directory{Sections: w.sections, Inherits: w.inherits}
	if contents.About, err = json.Marshal(about); err != nil {
		return 0, "", err
	}
	text, err := json.Marshal(contents)
	if err != nil {
		return 0, "", err
	}
	w.Append(text)
	w.Append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))))
	w.Append(binary.LittleEndian.AppendUint64(nil, xxhash.Sum64(text)))
	if err := errors.Join(w.out.Flush(), w.file.Sync()); err != nil {
		return 0, "", err
	}
	if err := w.file.Close(); err != nil {
		return 0, "", err
	}
	w.file = nil
	return w.size, hex.EncodeToString(w.whole.Sum(nil)), nil
}

// Discard removes the file, unless Finish succeeded.
func (w *Writer) Discard() {
	if w.file != nil {
		_ = w.file.Close() // the failure that led here is the one to report
		_ = os.Remove(w.file.Name())
	}
}
