package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"

	"golang.org/x/sys/unix"
)

// bbolt trusts its pages. It meets a damaged meta page by silently dropping its last commit, and
// other damage by overwriting live pages or recursing without end, as does its own Tx.Check.
// So the file's structure is checked here before bbolt follows it. This is its layout:
const (
	pageHeader  = 16 // id u64, kind u16, count u16, further pages u32
	elementSize = 16 // leaf: flags, offset, key size, value size u32; branch: offset, key size u32, page u64
	bucketSize  = 16 // root page u64, sequence u64; with root 0, the bucket's one page follows

	// Kinds of page.
	branchPage   = 1
	leafPage     = 2
	metaPage     = 4
	freelistPage = 16

	// Offsets in a meta page.
	pageSizeAt = 24
	rootAt     = 32
	freelistAt = 48
	pagesAt    = 56
	commitAt   = 64
	checksumAt = 72
)

var (
	u16 = binary.NativeEndian.Uint16
	u32 = binary.NativeEndian.Uint32
	u64 = binary.NativeEndian.Uint64
)

// pages is a mapped bbolt file.
type pages struct {
	data []byte
	size uint64
	used []bool
}

// checkPages needs the file to stay unchanged meanwhile, and runs under guard.
func checkPages(path string) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	data, err := unix.Mmap(int(source.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	defer unix.Munmap(data) //nolint:errcheck // fails only for what is not a mapping
	if err := (&pages{data: data}).check(); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	return nil
}

func (p *pages) check() error {
	meta, err := p.newestMeta()
	if err != nil {
		return err
	}
	count := u64(meta[pagesAt:])
	if count < 2 || count > uint64(len(p.data))/p.size {
		return errors.New("it is cut short")
	}
	p.used = make([]bool, count)
	p.used[0], p.used[1] = true, true
	if err := p.checkFreelist(u64(meta[freelistAt:])); err != nil {
		return err
	}
	return p.checkTree(u64(meta[rootAt:]), nil, nil)
}

func (p *pages) newestMeta() (newest []byte, err error) {
	for number := range uint64(2) {
		if number*p.size+checksumAt+8 > uint64(len(p.data)) {
			return nil, errors.New("it is cut short")
		}
		meta, sum := p.data[number*p.size:], fnv.New64a()
		sum.Write(meta[pageHeader:checksumAt])
		p.size = uint64(u32(meta[pageSizeAt:]))
		if sum.Sum64() != u64(meta[checksumAt:]) || u64(meta) != number || u16(meta[8:]) != metaPage {
			return nil, fmt.Errorf("meta page %d fails its checksum, so the last batch may be missing", number)
		}
		if newest == nil || u64(meta[commitAt:]) > u64(newest[commitAt:]) {
			newest = meta
		}
	}
	return newest, nil
}

func (p *pages) use(number uint64) bool {
	unused := number < uint64(len(p.used)) && !p.used[number]
	if unused {
		p.used[number] = true
	}
	return unused
}

// take returns a page with those that continue it, or nil if any is out of range or met twice.
func (p *pages) take(number uint64) []byte {
	if !p.use(number) {
		return nil
	}
	page := p.data[number*p.size:]
	further := uint64(u32(page[12:]))
	for i := range further {
		if !p.use(number + 1 + i) {
			return nil
		}
	}
	if u64(page) != number {
		return nil
	}
	return page[:(1+further)*p.size]
}

func (p *pages) checkFreelist(number uint64) error {
	wrong := errors.New("its list of free pages is wrong")
	page := p.take(number)
	if page == nil || u16(page[8:]) != freelistPage {
		return wrong
	}
	count, list := uint64(u16(page[10:])), page[pageHeader:]
	if count == 0xFFFF {
		count, list = u64(list), list[8:]
	}
	if count > uint64(len(list)/8) {
		return wrong
	}
	for i := range count {
		if !p.use(u64(list[8*i:])) {
			return wrong
		}
	}
	return nil
}

// checkTree takes the keys that a page's own must lie between; a nil high is no bound.
func (p *pages) checkTree(number uint64, low, high []byte) error {
	page := p.take(number)
	if page == nil {
		return fmt.Errorf("page %d is out of place", number)
	}
	return p.checkNode(number, page, low, high)
}

func (p *pages) checkNode(number uint64, page, low, high []byte) error {
	wrong := func() error { return fmt.Errorf("the contents of page %d are out of place", number) }
	if len(page) < pageHeader {
		return wrong()
	}
	kind, count := u16(page[8:]), int(u16(page[10:]))
	if pageHeader+count*elementSize > len(page) || (kind != leafPage && (kind != branchPage || count == 0)) {
		return wrong()
	}
	for i := count - 1; i >= 0; i-- {
		element := page[pageHeader+i*elementSize:]
		word := func(i int) uint64 { return uint64(u32(element[4*i:])) }
		offset, keySize := word(0), word(1)
		var valueSize uint64
		if kind == leafPage {
			offset, keySize = word(1), word(2)
			valueSize = word(3)
		}
		if keySize == 0 || offset+keySize+valueSize > uint64(len(element)) {
			return wrong()
		}
		key, value := element[offset:][:keySize], element[offset+keySize:][:valueSize]
		var err error
		switch {
		case bytes.Compare(key, low) < 0 || (high != nil && bytes.Compare(key, high) >= 0):
			err = wrong()
		case kind == branchPage:
			err = p.checkTree(u64(element[8:]), key, high)
		case u32(element)&1 == 0: // a record, which has its own checksum
		case len(value) < bucketSize:
			err = wrong()
		case u64(value) != 0:
			err = p.checkTree(u64(value), nil, nil)
		case len(value) < bucketSize+pageHeader || u16(value[bucketSize+8:]) != leafPage:
			err = wrong()
		default:
			err = p.checkNode(number, value[bucketSize:], nil, nil)
		}
		if err != nil {
			return err
		}
		high = key
	}
	// bbolt finds a page in its parent by its first key. Under another it would list the page twice.
	if low != nil && !bytes.Equal(low, high) {
		return wrong()
	}
	return nil
}
