package source

import (
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

func TestAStreamFormatIsChosenByName(t *testing.T) {
	schema := kv("price:int")
	if _, err := NewUpdateDecoder("avro", NewDecoder(schema, Options{}, limits.Default()), spec.Changes{}); err == nil || !strings.Contains(err.Error(), "avro") {
		t.Errorf("an unknown format gave %v", err)
	}
	decoder, err := NewUpdateDecoder(RowsFormat, NewDecoder(schema, Options{}, limits.Default()), spec.Changes{})
	if err != nil {
		t.Fatal(err)
	}
	var updates []table.Update
	for _, value := range [][]byte{[]byte(`{"id": "a"}`), {}, nil} {
		updates, err = decoder.AppendUpdates(updates, []byte("b"), value)
		if empty := value != nil && len(value) == 0; (err != nil) != empty {
			t.Errorf("%q gave %v", value, err)
		}
	}
	if len(updates) != 2 || updates[0].Op != table.Upsert || updates[0].Key != "a" || updates[1].Op != table.Delete || updates[1].Key != "b" {
		t.Errorf("the updates are %+v", updates)
	}
}
