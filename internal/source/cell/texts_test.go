package cell

import (
	"bytes"
	"strings"
	"testing"
)

func TestTextsOutliveTheirBytes(t *testing.T) {
	var texts Texts
	var got, want []string
	for i := range 300 {
		b := bytes.Repeat([]byte{byte('a' + i%26)}, i*i/3)
		got, want = append(got, texts.Of(b)), append(want, string(b))
		clear(b)
	}
	if strings.Join(got, ",") != strings.Join(want, ",") {
		t.Error("a string changed")
	}
	row := []byte("u17,22423,0.5")
	if n := testing.AllocsPerRun(10000, func() { texts.Of(row) }); n != 0 {
		t.Errorf("%v allocations for a row", n)
	}
}
