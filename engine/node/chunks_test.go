package node

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestReplacesAreDecodedAFewAtATime(t *testing.T) {
	var fields []string
	for i := range 50 {
		fields = append(fields, fmt.Sprintf("f%d: int", i))
	}
	f := newFixture(t, "parts: 1\ntables: {t: {kind: kvv, key: id, value: v, fields: {"+strings.Join(fields, ", ")+"}}}", "")
	line := []byte(`{"id":1,"_op":"replace","_entries":[{"v":0}`)
	for v := 1; v < 200; v++ {
		line = fmt.Appendf(line, `,{"v":%d}`, v)
	}
	c := &checked{chunk: f.updater.views.currentRelease().table("t").newChunk()}
	c.batch.Data = bytes.Repeat(append(line, "]}\n"...), 400)
	most := 0
	must(0, c.decode(func() error { most = max(most, len(c.updates)); return nil }))
	if most == 0 || most > 150 {
		t.Errorf("%d of the 400 were held at once", most)
	}
}
