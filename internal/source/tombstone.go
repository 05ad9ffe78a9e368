package source

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/source/cell"
	"github.com/trawl/trawl/internal/table"
)

var (
	// jsonObjectKey leaves out plain ids in braces, such as Windows writes a GUID.
	jsonObjectKey = regexp.MustCompile(`^\{\s*["}]`)
	// otherRecordKey is a JSON array, a struct of Kafka Connect or a dict of Python, turned to text.
	otherRecordKey = regexp.MustCompile(`^(\[\s*["{\d].*\]$|Struct\{|\{\s*'|\{\w+=)`)
)

// decodeTombstone makes the delete that a message with no value stands for. Its key is plain text
// or, as Flink and Kafka Connect write it, JSON. Any other is refused, since it would match no row.
func (d *Decoder) decodeTombstone(key []byte) (table.Update, error) {
	text := bytes.TrimSpace(key)
	switch {
	case !utf8.Valid(key) || bytes.ContainsFunc(text, isBinary):
		return table.Update{}, fault.Bad("the key of a tombstone is binary, as from Avro; it must be text or JSON")
	case jsonObjectKey.Match(text):
		return d.decodeObjectKey(text)
	case otherRecordKey.Match(text):
		return table.Update{}, fault.Bad("the key of a tombstone, %s, is neither an id nor a JSON object",
			cell.Quote(string(text)))
	case bytes.HasPrefix(text, []byte(`"`)):
		var id string
		if err := json.Unmarshal(text, &id); err != nil {
			return table.Update{}, fault.Bad("the key of a tombstone starts as a JSON string, and is not one: %v", err)
		}
		return d.DecodeKey([]byte(id))
	}
	return d.DecodeKey(key)
}

func isBinary(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }

// decodeObjectKey reads the columns of a key as those of a delete.
func (d *Decoder) decodeObjectKey(text []byte) (table.Update, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(text, &members); err != nil {
		return table.Update{}, fault.Bad("the key of a tombstone starts as a JSON object, and is not one: %v", err)
	}
	if len(members) == 2 && members["schema"] != nil && members["payload"] != nil { // Connect's envelope
		if string(members["payload"]) == "null" {
			return d.DecodeKey(nil)
		}
		return d.decodeTombstone(members["payload"])
	}
	var err error
	d.cells, err = d.object(d.cells, d.texts.Of(text))
	if err != nil {
		return table.Update{}, refusal(err)
	}
	u, err := d.delete(d.cells)
	if err == nil && d.shape.value >= 0 && u.Value == "" && len(members) > len(d.shape.schema.KeyColumns()) {
		return table.Update{}, fault.Bad("the key of a tombstone has the columns %q but no %q, so it may mean "+
			"one entry or the whole list", slices.Sorted(maps.Keys(members)), d.shape.schema.Value)
	}
	u.Time = d.Now
	return u, refusal(err)
}
