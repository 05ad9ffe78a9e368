// Package partfile is the container of a part: named, checksummed sections in one file, which is read where
// it is mapped. docs/format.md draws the bytes.
package partfile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/pace"
)

// Version is the format that this program writes, and the newest that it reads.
const Version = 1

const (
	magic         = "TRAWLPRT"
	headSize      = 16
	trailerSize   = 16
	alignment     = 64
	readSize      = 128 << 10
	touchSize     = 1 << 20
	checkedAtOnce = 1 << 15
)

// ErrDamaged is wrapped by the errors that stored bytes cause.
var ErrDamaged = errors.New("damaged part")

// Damaged makes an error that wraps ErrDamaged.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

type section struct {
	Name     string `json:"name"`
	Offset   int64  `json:"offset"`
	Length   int64  `json:"length"`
	Checksum uint64 `json:"xxh64,string"`
}

type directory struct {
	About    json.RawMessage `json:"about"`
	Sections []section       `json:"sections"`
	Inherits *inheritance    `json:"base,omitempty"`
}

func padding(offset int64) int64 { return -offset & (alignment - 1) }

// File is a mapped file whose checksums were right when it was opened.
type File struct {
	data    []byte
	stat    os.FileInfo
	trailer [trailerSize]byte // as it was then
	directory
	base *File  // after OpenBase, if it inherits
	rest func() // gives way to requests, if it was opened beside them

	changed atomic.Bool // Recheck has found so
}

// All reports whether a check holds for the numbers below n. It is for the opening of a file, and gives way between ranges.
func (f *File) All(n int, holds func(from, to int) bool) bool {
	for from := 0; from < n; from += checkedAtOnce {
		if !holds(from, min(n, from+checkedAtOnce)) {
			return false
		}
		f.rest()
	}
	return true
}

// Open maps a file, checks all of it, and decodes into about what Finish was given.
func Open(ctx context.Context, path string, about any) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < headSize+trailerSize {
		return nil, Damaged("%d bytes are too few", info.Size())
	}
	f := &File{stat: info, rest: func() { _ = pace.Step(ctx) }}
	if f.data, err = unix.Mmap(int(source.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, fmt.Errorf("mapping: %w", err)
	}
	if err := f.check(ctx, source, about); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) check(ctx context.Context, source *os.File, about any) error {
	end, err := f.readDirectory()
	if err != nil {
		return err
	}
	// Reading rather than touching the mapping keeps the pages out of this process, and turns a failing disk into an error.
	buffer, at := make([]byte, min(readSize, len(f.data))), int64(headSize)
	for _, s := range f.Sections {
		if s.Offset != at+padding(at) || s.Length < 0 || s.Length > end-s.Offset ||
			len(bytes.Trim(f.data[at:s.Offset], "\x00")) > 0 {
			return Damaged("section %q is out of place", s.Name)
		}
		digest := xxhash.New()
		section := cancellable{ctx, io.NewSectionReader(source, s.Offset, s.Length)}
		if _, err := io.CopyBuffer(digest, section, buffer); err != nil {
			return err
		}
		if digest.Sum64() != s.Checksum {
			return Damaged("section %q fails its checksum", s.Name)
		}
		at = s.Offset + s.Length
	}
	if at != end {
		return Damaged("the sections do not reach the directory")
	}
	if err := json.Unmarshal(f.About, about); err != nil {
		return Damaged("its description cannot be read: %v", err)
	}
	return nil
}

// readDirectory returns where the directory starts.
func (f *File) readDirectory() (int64, error) {
	start := string(f.data[:len(magic)])
	if start != magic && start != magicWithBase {
		return 0, Damaged("it does not start with %s", magic)
	}
	if version := binary.LittleEndian.Uint64(f.data[len(magic):]); version != Version {
		return 0, fmt.Errorf("the part has format version %d, and this program reads version %d", version, Version)
	}
	end := len(f.data) - trailerSize
	copy(f.trailer[:], f.data[end:])
	length := binary.LittleEndian.Uint64(f.data[end:])
	if length > uint64(end-headSize) {
		return 0, Damaged("it is cut short, or its trailer is wrong")
	}
	text := f.data[end-int(length) : end]
	if xxhash.Sum64(text) != binary.LittleEndian.Uint64(f.data[end+8:]) {
		return 0, Damaged("the directory fails its checksum")
	}
	if err := json.Unmarshal(text, &f.directory); err != nil {
		return 0, Damaged("the directory cannot be read: %v", err)
	}
	if (start == magicWithBase) != (f.Inherits != nil) {
		return 0, Damaged("the directory is not that of a file which starts with %s", start)
	}
	return int64(end - len(text)), nil
}

// Recheck checks the mapped sections again, so that damage since Open is not copied under fresh checksums.
func (f *File) Recheck(ctx context.Context) error {
	if f.base != nil {
		if err := f.base.Recheck(ctx); err != nil {
			return err
		}
	}
	for _, s := range f.Sections {
		digest := xxhash.New()
		for chunk := range slices.Chunk(f.data[s.Offset:][:s.Length], touchSize) {
			_, _ = digest.Write(chunk) // cannot fail
			if err := pace.Step(ctx); err != nil {
				return err
			}
		}
		if digest.Sum64() != s.Checksum {
			f.changed.Store(true)
			return Damaged("section %q has changed since it was opened", s.Name)
		}
	}
	return nil
}

// Probe cheaply finds a file that has been cut short since Open. Its end then faults or, within
// the last page, reads as zeros. It also tells of damage that Recheck has found.
func (f *File) Probe() (err error) {
	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
	if f.changed.Load() {
		return Damaged("it has changed since it was opened; run `trawl verify`")
	}
	if !bytes.Equal(f.data[len(f.data)-trailerSize:], f.trailer[:]) {
		return Damaged("it was cut short or overwritten while in use; run `trawl verify`")
	}
	if f.base != nil {
		return f.base.Probe()
	}
	return nil
}

// SameAs reports whether both map the very same file and base, and not just ones of the same names.
func (f *File) SameAs(other *File) bool {
	if f == nil || other == nil {
		return f == other
	}
	return os.SameFile(f.stat, other.stat) && f.base.SameAs(other.base)
}

// Size is the length of the file.
func (f *File) Size() int64 { return int64(len(f.data)) }

// Section returns the bytes of a section, which start on a 64-byte boundary, or nil if there is none.
func (f *File) Section(name string) []byte {
	if f.inherits(name) {
		return f.base.Section(name)
	}
	i := slices.IndexFunc(f.Sections, func(s section) bool { return s.Name == name })
	if i < 0 {
		return nil
	}
	s := f.Sections[i]
	return f.data[s.Offset:][:s.Length:s.Length]
}

// Settle leaves resident the sections that are wanted, and takes the other pages out of this process.
// They come back from the file if they are read.
func (f *File) Settle(ctx context.Context, wanted func(section string) bool) {
	if f.base != nil {
		f.base.Settle(ctx, func(section string) bool { return f.inherits(section) && wanted(section) })
	}
	page := int64(os.Getpagesize())
	for _, s := range f.Sections {
		data := f.data[s.Offset/page*page : s.Offset+s.Length]
		if wanted(s.Name) {
			for chunk := range slices.Chunk(data, touchSize) {
				touch(chunk, int(page))
				if pace.Step(ctx) != nil {
					return
				}
			}
		} else if from, to := (s.Offset+page-1)/page*page, (s.Offset+s.Length)/page*page; from < to {
			// This comes last, as a fault maps its neighbours too.
			defer drop(ctx, f.data[from:to])
		}
	}
}

func drop(ctx context.Context, data []byte) {
	for chunk := range slices.Chunk(data, touchSize) {
		_ = unix.Madvise(chunk, unix.MADV_DONTNEED) // only advice
		_ = pace.Step(ctx)
	}
}

//go:noinline
func touch(data []byte, page int) (sum byte) {
	for i := 0; i < len(data); i += page {
		sum += data[i]
	}
	return sum
}

// Close unmaps the file, and its base.
func (f *File) Close() {
	_ = unix.Munmap(f.data) // fails only for what is not a mapping
	if f.base != nil {
		f.base.Close()
	}
}

// Checksum reads a file, and returns its size and SHA-256.
func Checksum(ctx context.Context, path string) (int64, string, error) {
	source, err := os.Open(path)
	if err != nil {
		return 0, "", err
	}
	defer source.Close()
	digest := sha256.New()
	size, err := io.CopyBuffer(digest, cancellable{ctx, source}, make([]byte, readSize))
	return size, hex.EncodeToString(digest.Sum(nil)), err
}

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (r cancellable) Read(p []byte) (int, error) {
	if err := pace.Step(r.ctx); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
