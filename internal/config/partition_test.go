package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAWrongPartitionIsRefused(t *testing.T) {
	const monthly = "kind: kv, partition: {by: at, every: month"
	for settings, want := range map[string]string{
		"kind: kvv, value: v, partition: {by: at, every: day}": "only a kv table",
		"kind: kv, partition: {by: n, every: day}":             "partition.by",
		"kind: kv, partition: {by: at, every: hour}":           "partition.every",
		monthly + ", keep: 0}":                                 "at least 1",
		monthly + ", hot: 0}":                                  "mode: disk",
		monthly + ", keep: 5000}":                              "at most 4096",
		monthly + ", hot: 1}, mode: disk":                      "leave one of them out",
		monthly + ", keep: 1}, ttl: {field: paid, after: 1h}":  "the same field",
	} {
		path := filepath.Join(t.TempDir(), "trawl.yaml")
		text := "tables: {t: {key: id, fields: {at: time, paid: time, n: int}, " + settings + "}}"
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", settings, err, want)
		}
	}
}
