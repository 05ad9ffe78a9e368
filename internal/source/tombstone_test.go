package source

import (
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/table"
)

func TestATombstonesKeyIsReadOrRefused(t *testing.T) {
	d := NewDecoder(&table.Schema{Kind: table.KVV, Key: "id", Value: "item"}, Options{}, limits.Default())
	for key, want := range map[string]string{
		`17`:                      "17/",
		`"18"`:                    "18/",
		`"a\u00e9"`:               "aé/",
		`{"id":"17"}`:             "17/",
		` { "id": 17 }`:           "17/",
		`{"id": 17, "item": "x"}`: "17/x",
		`{6F9619FF-8B86}`:         "{6F9619FF-8B86}/",
		`{"schema": {"type": "string"}, "payload": "19"}`:       "19/",
		`{"schema": {"type": "struct"}, "payload": {"id": 20}}`: "20/",
	} {
		got, err := d.AppendUpdates(nil, []byte(key), nil)
		if err != nil || got[0].Op != table.Delete || got[0].Key+"/"+got[0].Value != want {
			t.Errorf("%s gave %+v, %v; want a delete of %s", key, got, err, want)
		}
	}
	for key, words := range map[string]string{
		``:                                `"id"`,
		`{"sku": 17}`:                     `"id"`,
		`{"id": 17, "product": "x"}`:      "whole list",
		`{"id": 17`:                       "is not one",
		`"17`:                             "is not one",
		`Struct{id=17}`:                   "neither",
		`["17"]`:                          "neither",
		"\x00\x00\x00\x00\x01\x0417":      "binary",
		`{"schema": {}, "payload": null}`: `"id"`,
	} {
		if got, err := d.AppendUpdates(nil, []byte(key), nil); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q gave %+v, %v; want an error with %s", key, got, err, words)
		}
	}
}
