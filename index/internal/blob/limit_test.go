package blob

import (
	"math"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestStringsPastTheLimitOfBytesAreRefused(t *testing.T) {
	untouched, err := unix.Mmap(-1, 0, math.MaxUint32, unix.PROT_READ, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(untouched) }()
	var s Strings
	if err := s.Append([]byte("a")); err != nil {
		t.Fatal(err)
	}
	if err := s.Append(untouched); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}
