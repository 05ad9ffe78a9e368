package store

import (
	"fmt"
	"strconv"
)

// Number is a release's number in JSON for users, where it is always text such as "000007".
type Number int

// Name returns that text.
func (n Number) Name() string { return fmt.Sprintf("%06d", n) }

// MarshalText implements encoding.TextMarshaler.
func (n Number) MarshalText() ([]byte, error) { return []byte(n.Name()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Number) UnmarshalText(text []byte) error {
	number, err := strconv.Atoi(string(text))
	*n = Number(number)
	return err
}
