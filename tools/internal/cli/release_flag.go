package cli

import (
	"errors"
	"strconv"
)

// releaseFlag is a release's number, or 0 if none is given. An int flag would read
// 000010, as status and responses write it, in octal.
type releaseFlag int

func (r *releaseFlag) Set(text string) error {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 {
		return errors.New("it takes the number of a release, which trawl releases lists")
	}
	*r = releaseFlag(number)
	return nil
}

func (r *releaseFlag) String() string { return strconv.Itoa(int(*r)) }

func (*releaseFlag) Type() string { return "int" }
