package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// readEvent gives a message's updates as rows with no quotes, or the error.
func readEvent(z UpdateDecoder, schema *table.Schema, key, message string) string {
	updates, err := z.AppendUpdates(nil, []byte(key), []byte(message))
	if err != nil {
		return "error: " + err.Error()
	}
	var text []byte
	for i := range updates {
		text = NewEncoder(schema, Options{}).AppendUpdate(text, &updates[i])
	}
	return strings.ReplaceAll(string(text), `"`, "")
}

func matchesEvent(got, want string) bool {
	words, isError := strings.CutPrefix(want, "error: ")
	return got == want || isError && strings.HasPrefix(got, "error: ") && strings.Contains(got, words)
}

func TestChangeEventsBecomeUpdatesOfOneEntry(t *testing.T) {
	schema := &table.Schema{Kind: table.KVV, Key: "user", Value: "item"}
	z := newDebezium(NewDecoder(schema, Options{UnknownColumns: "error"}, limits.Default()), spec.Changes{})
	const row, deleted = `{"user": 1, "item": "a"}`, "{user:1,item:a,_op:delete}"
	const zero, postgres = `{"user": 0, "item": "a"}`, `, "source": {"connector": "postgresql"}}`
	for _, c := range [][3]string{
		{row, `{"op": "c", "before": null, "after": ` + row + `, "source": {}}`, "{user:1,item:a}"},
		{row, `{"schema": {"type": "struct"}, "payload": {"op": "r", "after": ` + row + `}}`, "{user:1,item:a}"},
		{row, `{"op": "u", "before": ` + row + `, "after": ` + row + `}`, "{user:1,item:a}"},
		{`{"pk": 7}`, `{"op": "u", "before": ` + row + `, "after": {"user": 2, "item": "a"}}`, deleted + "{user:2,item:a}"},
		{`{"pk": 7}`, `{"op": "u", "before": {"user": 1}, "after": ` + row + `}`, "error: leave the old row"},
		{`{"pk": 7}`, `{"op": "u", "before": null, "after": ` + row + `}`, "error: leave the old row"},
		{row, `{"op": "u", "before": null, "after": ` + row + `}`, "{user:1,item:a}"},
		{`{"pk": 7}`, `{"op": "u", "before": {"user": null, "item": "a"}, "after": ` + row + `}`, "{user:1,item:a}"},
		{`{"pk": 7}`, `{"op": "u", "before": ` + zero + `, "after": ` + zero + postgres, "{user:0,item:a}"},
		{`{"pk": 7}`, `{"op": "u", "before": ` + zero + `, "after": ` + row + postgres, "error: leave the old row"},
		{`Struct{user=1,item=a}`, `{"op": "u", "before": null, "after": ` + row + `}`, "{user:1,item:a}"},
		{`Struct{user=11,item=a}`, `{"op": "u", "before": null, "after": ` + row + `}`, "error: leave the old row"},
		{`{"pk": 7}`, row, "error: leave the old row"},
		{``, row, "error: leave the old row"},
		{`{"pk": 7}`, `{"user": 1, "item": "a", "__op": "c"}`, "{user:1,item:a}"},
		{`{"pk": 7}`, `{"op": "d", "before": ` + row + `, "after": null}`, deleted},
		{`{"pk": 7}`, ``, ""},
		{`{"pk": 8}`, ``, "error: names no row"},
		{`{"user": 1}`, `{"op": "d", "before": {"user": 1, "item": null}}`, "error: REPLICA IDENTITY"},
		{`{"user": 1}`, ``, ""},
		{`{"user": 1}`, ``, "error: names no row"},
		{`1`, ``, "error: names no row"},
		{`{"pk": 7}`, `{"op": "d", "before": {"user": 0, "item": 0}, "source": {"connector": "postgresql"}}`, "error: REPLICA"},
		{row, `{"op": "d", "before": null}`, deleted},
		{`{"schema": {}, "payload": ` + row + `}`, `{"schema": null, "payload": null}`, deleted},
		{row, `{"user": 1, "item": "a", "__deleted": "false", "__lsn": 5}`, "{user:1,item:a}"},
		{row, `{"user": 1, "item": "a", "__deleted": "true"}`, deleted},
		{row, `{"user": 1, "item": "a", "__op": "d"}`, deleted},
		{row, `{"user": 1, "item": "a", "op": "d"}`, `error: unknown column "op"`},
		{``, `{"op": "t", "source": {}}`, "error: truncated"},
		{``, `{"op": "m", "source": {}, "message": {}}`, ""},
		{row, `{"op": "x", "after": ` + row + `}`, `error: unknown op "x"`},
		{row, `{"op": "c", "after": "{}", "source": {}}`, "error: MongoDB"},
		{row, "\x00\x00\x00\x00\x01", "error: JsonConverter"},
		{row, `{"op": `, "error: not valid JSON"},
	} {
		if got := readEvent(z, schema, c[0], c[1]); !matchesEvent(got, c[2]) {
			t.Errorf("%s: %s gave %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestChangeEventsValuesAreDecoded(t *testing.T) {
	const decimal = `"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}`
	const moment, kept = "2018-06-20T15:13:16.945104Z", "kept"
	named := func(name string) string { return `"name": "io.debezium.time.` + name + `"` }
	spelled := strings.ReplaceAll(fmt.Sprintf("%d", []byte("__debezium_unavailable_value")), " ", ",")
	for _, c := range []struct {
		as                    value.Type
		schema, written, want string
	}{
		{value.Float, decimal, `"B88="`, "19.99"},
		{value.Float, decimal, `"+DE="`, "-19.99"},
		{value.String, decimal, `"BQ=="`, "0.05"},
		{value.Int, decimal, `"AMg="`, "2"},
		{value.Float, decimal, `19.99`, "19.99"},
		{value.Float, decimal, `"!"`, "error: not a decimal"},
		{value.Floats, `"items": {` + decimal + `}`, `["B88=", "BQ=="]`, "[19.99,0.05]"},
		{value.Float, "", `{"scale": 3, "value": "B88="}`, "1.999"},
		{value.Float, "", `{"scale": 999999999, "value": "B88="}`, "error: not a decimal"},
		{value.Float, "", `"1.999"`, "1.999"},
		{value.Float, "", `"NAN"`, "null"},
		{value.Float, "", `"B88="`, "error: decimal.handling.mode"},
		{value.Time, named("Date"), `17702`, "2018-06-20T00:00:00Z"},
		{value.String, named("Date"), `-1`, "1969-12-31"},
		{value.Time, named("Timestamp"), `1000`, "1970-01-01T00:00:01Z"},
		{value.Time, named("MicroTimestamp"), `1529507596945104`, moment},
		{value.Time, named("NanoTimestamp"), `1529507596945104999`, moment},
		{value.Time, named("MicroTimestamp"), `-9223372036832400000`, "0001-01-01T00:00:00Z"},
		{value.Int, named("MicroTimestamp"), `1529507596945104`, "1529507596945104"},
		{value.Time, named("ZonedTimestamp"), `"2018-06-20T17:13:16.945104+02:00"`, moment},
		{value.Time, "", `"2018-06-20Z"`, "2018-06-20T00:00:00Z"},
		{value.Text, "", `"__debezium_unavailable_value"`, kept},
		{value.String, "", `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, kept},
		{value.Strings, "", `["__debezium_unavailable_value"]`, kept},
		{value.Ints, "", spelled, kept},
	} {
		schema := &table.Schema{Kind: table.KV, Key: "id", Fields: []table.Field{{Name: "v", Column: "v", Type: c.as}}}
		message := `{"op": "u", "after": {"id": 1, "v": ` + c.written + `}}`
		if c.schema != "" {
			message = `{"schema": {"fields": [{"field": "after", "fields": [{"field": "v", ` + c.schema + `}]}]}, ` +
				`"payload": ` + message + `}`
		}
		want := "{id:1,v:" + c.want + "}"
		if c.want == kept {
			want = "{id:1,_op:patch}"
		} else if strings.HasPrefix(c.want, "error") {
			want = c.want
		}
		z := newDebezium(NewDecoder(schema, Options{Decimal: ","}, limits.Default()), spec.Changes{})
		if got := readEvent(z, schema, "1", message); !matchesEvent(got, want) {
			t.Errorf("%s as %s gave %q, want %q", message, c.as, got, want)
		}
	}
}

func TestATimeWithNoSchemaNeedsItsUnitUnlessItHasOneReading(t *testing.T) {
	schema := &table.Schema{Kind: table.KV, Key: "id", Fields: []table.Field{{Name: "v", Column: "v", Type: value.Time}}}
	for _, c := range [][3]string{
		{"days", "17702", "{id:1,v:2018-06-20T00:00:00Z}"},
		{"s", "17702", "{id:1,v:1970-01-01T04:55:02Z}"},
		{"ms", "1000", "{id:1,v:1970-01-01T00:00:01Z}"},
		{"ms", "1529507596000", "{id:1,v:2018-06-20T15:13:16Z}"},
		{"us", "1529507596000", "{id:1,v:1970-01-18T16:51:47.596Z}"},
		{"ns", "1529507596945104000", "{id:1,v:2018-06-20T15:13:16.945104Z}"},
		{"us", "9223372036825200000", "{id:1,v:9999-12-31T23:59:59.999999Z}"},
		{"", "0", "{id:1,v:1970-01-01T00:00:00Z}"},
		{"", "17702", "error: stream.time_units"},
		{"", "1529507596", "error: stream.time_units"},
		{"", "1529507596000", "error: stream.time_units"},
		{"", "1529507596945104", "error: stream.time_units"},
		{"", "1529507596945104000", "{id:1,v:2018-06-20T15:13:16.945104Z}"},
		{"ms", "253402214400000", "{id:1,v:9999-12-31T00:00:00Z}"},
		{"", "9223372036825200000", "{id:1,v:9999-12-31T23:59:59.999999Z}"},
		{"", "100000000000000", "error: stream.time_units"},
	} {
		// The table's time_unit describes its source, whose columns all have one unit.
		rows := NewDecoder(schema, Options{TimeUnit: "ms"}, limits.Default())
		z := newDebezium(rows, spec.Changes{TimeUnits: map[string]string{"v": c[0]}})
		if got := readEvent(z, schema, "", `{"op": "c", "after": {"id": 1, "v": `+c[1]+`}}`); !matchesEvent(got, c[2]) {
			t.Errorf("%s in %q gave %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestAFlattenedRecordIsRefusedWhereItMayHideAChange(t *testing.T) {
	for _, c := range []struct{ column, truncates, key, want string }{
		{"sku", "never", `{"sku": "a"}`, "{sku:a}"},
		{"sku", "never", `"a"`, "{sku:a}"},
		{"sku", "never", `7`, "error: leave the old row"},
		{"sku", "sent", `{"sku": "a"}`, "error: drops truncates"},
		{"_id", "never", `{"id": "a"}`, "{_id:a}"},
	} {
		schema := &table.Schema{Kind: table.KV, Key: c.column}
		z := newDebezium(NewDecoder(schema, Options{}, limits.Default()), spec.Changes{Truncates: c.truncates})
		if got := readEvent(z, schema, c.key, `{"`+c.column+`": "a"}`); !matchesEvent(got, c.want) {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestAConnectorsOwnPlaceholderKeepsTheValue(t *testing.T) {
	const kept = "{id:1,_op:patch}"
	for _, c := range []struct {
		as                         value.Type
		placeholder, written, want string
	}{
		{value.String, "toast", `"toast"`, kept},
		{value.String, "toast", `"dG9hc3Q="`, kept},
		{value.String, "toast", `"__debezium_unavailable_value"`, kept},
		{value.String, "toast", `"b68a35a7-17ad-35b3-af2a-ae46edb4545a"`, kept}, // the default, in a column of UUIDs
		{value.String, "toast", `"toasted"`, "{id:1,v:toasted}"},
		{value.String, "", `"toast"`, "{id:1,v:toast}"},
		{value.String, "", `""`, "{id:1,v:}"},
		{value.Strings, "hex:746f617374", `["toast"]`, kept},
		{value.Ints, "hex:01ff", `[1, -1]`, kept},
	} {
		schema := &table.Schema{Kind: table.KV, Key: "id", Fields: []table.Field{{Name: "v", Column: "v", Type: c.as}}}
		z := newDebezium(NewDecoder(schema, Options{}, limits.Default()), spec.Changes{Placeholder: c.placeholder})
		if got := readEvent(z, schema, "1", `{"op": "u", "after": {"id": 1, "v": `+c.written+`}}`); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}
