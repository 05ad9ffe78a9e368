package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKafkaSettingsAreChecked(t *testing.T) {
	const text = `
kafka: {brokers: ["127.0.0.1:9092"], %s}
tables:
  a: {kind: kv, key: id, stream: {topic: t, %s}}
  b: {kind: kv, key: id, stream: {%s}}
`
	for _, c := range []struct{ kafka, a, b, want string }{
		{"", "", "topic: t", "table a reads topic"},
		{"", "", "topic: t, shared: true", "table a reads topic"},
		{"", "shared: true", "topic: t, shared: true", ""},
		{"sasl: {mechanism: oauthbearer, token_file: token}", "", "topic: u", ""},
		{"sasl: {mechanism: oauthbearer}", "", "topic: u", "either token_url or token_file"},
		{"sasl: {mechanism: plain, token_file: token}", "", "topic: u", "only with oauthbearer"},
		{"sasl: {mechanism: oauthbearer, username: me, token_url: 'http://login.example'}", "", "topic: u", "https"},
		{"sasl: {mechanism: oauthbearer, token_file: f, extensions: {auth: x}}", "", "topic: u", "other than auth"},
	} {
		path := filepath.Join(t.TempDir(), "trawl.yaml")
		if err := os.WriteFile(path, fmt.Appendf(nil, text, c.kafka, c.a, c.b), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
