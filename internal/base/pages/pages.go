// Package pages holds large arrays outside the Go heap, whose size sets how much garbage may pile up. It asks for
// huge pages, since a read at a random place in a gigabyte of small ones first waits for the page table.
package pages

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	huge = 2 << 20

	// Smaller arrays lie in the Go heap.
	leastMapped = 64 << 10
	// An array ends in small pages, unless it leaves only so much of a huge one unused.
	mostWasted = huge / 8
)

// Group is arrays that are freed together. The zero Group is empty.
type Group struct {
	Bytes    int64 // of the arrays
	mappings [][]byte
	reusable []*reusable
}

// Make returns n zeros that last until the group is freed.
func Make[T ~uint8 | ~uint32 | ~uint64](g *Group, n int) ([]T, error) {
	size := n * int(unsafe.Sizeof(T(0)))
	g.Bytes += int64(size)
	if size < leastMapped {
		return make([]T, n), nil
	}
	data, err := mapZeros(size)
	if err != nil {
		return nil, err
	}
	adviseHuge(data[:inHugePages(size)])
	g.mappings = append(g.mappings, data)
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), n), nil
}

// inHugePages returns how many bytes of an array should lie in huge pages.
func inHugePages(size int) int { return (size + mostWasted) / huge * huge }

func mapZeros(size int) ([]byte, error) {
	length := size
	if inHugePages(size) > 0 {
		length = (size + huge - 1) / huge * huge // which Linux aligns; what is never touched takes no memory
	}
	data, err := unix.Mmap(-1, 0, length, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	return data, nil
}

func unmap(data []byte) { _ = unix.Munmap(data) } // fails only for what is not a mapping

// AdviseHuge asks for huge pages under a new array of zeros in the Go heap, for one whose life only the collector knows.
func AdviseHuge[T any](array []T) {
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(array))), len(array)*int(unsafe.Sizeof(array[0])))
	before := int(-uintptr(unsafe.Pointer(unsafe.SliceData(data))) % huge)
	if len(data) >= before+huge {
		renewHuge(data[before:][:(len(data)-before)/huge*huge])
	}
}

// Free unmaps the arrays.
func (g *Group) Free() {
	for _, data := range g.mappings {
		unmap(data)
	}
	for _, r := range g.reusable {
		unmap(r.data)
	}
	g.mappings, g.reusable = nil, nil
}
