package ids

import (
	"strings"
	"testing"
)

// The values are those of xxhash64 in Spark 4.1.2.
func TestHashIsSparks(t *testing.T) {
	for id, want := range map[string]int64{
		"42":                          -4744849287861989057,
		"user-1":                      3245521771936779939,
		"商品":                          -4495049420482302091,
		"ユーザー😀":                       -5357942711295417150,
		strings.Repeat("長い", 40):      4249592157176176894,
		strings.Repeat("x", MaxBytes): 2793727641296183955,
	} {
		if got := Hash(id); got != want {
			t.Errorf("the hash of %q is %d, want %d", id, got, want)
		}
	}
}
