package connect

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trawl/trawl/internal/source/cell"
)

// defaultPlaceholder is that of the connectors' unavailable.value.placeholder.
const defaultPlaceholder = "__debezium_unavailable_value"

// Placeholders is what a connector may write for a value that is unavailable.
type Placeholders struct {
	raw   [][]byte
	forms []string // for text, bytes under each binary.handling.mode, a UUID and an hstore

	longestArray int // spares parsing the many that are longer
}

// NewPlaceholders takes the bytes of the connector's own placeholder, or nil. Its earlier events may have the default.
func NewPlaceholders(own []byte) *Placeholders {
	p := new(Placeholders)
	for _, raw := range [][]byte{[]byte(defaultPlaceholder), own} {
		if len(raw) == 0 {
			continue
		}
		text := strings.ToValidUTF8(string(raw), "\uFFFD")
		hstore, _ := json.Marshal(map[string]string{text: text}) // strings always can be
		p.raw = append(p.raw, raw)
		p.forms = append(p.forms, text, base64.StdEncoding.EncodeToString(raw), base64.URLEncoding.EncodeToString(raw),
			hex.EncodeToString(raw), nameUUID(raw), string(hstore))
		p.longestArray = max(p.longestArray, 8*len(raw))
	}
	return p
}

// nameUUID is Java's UUID.nameUUIDFromBytes: version 3, with no namespace.
func nameUUID(name []byte) string {
	sum := md5.Sum(name)
	sum[6], sum[8] = sum[6]&0x0f|0x30, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
}

func (p *Placeholders) match(c cell.Cell) bool {
	switch {
	case c.Kind == cell.Array && len(c.Text) <= p.longestArray:
		items := elements(c)
		return len(items) == 1 && items[0].Kind == cell.String && p.match(items[0]) || p.spelledBy(items)
	case c.Kind == cell.String, c.Kind == cell.Object:
		return slices.Contains(p.forms, c.Text)
	}
	return false
}

// spelledBy recognises the form for an array of numbers, which has one for each of Java's signed bytes.
func (p *Placeholders) spelledBy(items []cell.Cell) bool {
	return slices.ContainsFunc(p.raw, func(raw []byte) bool {
		return slices.EqualFunc(items, raw, func(item cell.Cell, b byte) bool {
			whole, fraction, _ := strings.Cut(item.Text, ".")
			return whole == strconv.Itoa(int(int8(b))) && strings.Trim(fraction, "0") == ""
		})
	})
}
