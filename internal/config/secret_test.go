package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMistypedSecretIsNotEchoed(t *testing.T) {
	const (
		sasl = "kafka: {brokers: ['127.0.0.1:1'], sasl: {mechanism: plain, username: me, "
		auth = "cluster:\n  zookeeper: ['127.0.0.1:1']\n  auth:\n    username: me\n    "
	)
	t.Setenv("SECRET_FOR_TEST", "sesame")
	for _, text := range []string{
		sasl + "password:sesame}}", sasl + "password sesame}}", sasl + "password=sesame}}", sasl + "sesame}}",
		sasl + "password: open,sesame}}", sasl + "pasword: sesame}}", sasl + "password: [sesame]}}",
		auth + "password: *sesame", auth + "password: !!int sesame", auth + "password: {{sesame}}",
		auth + "password: {sesame}", auth + "password:sesame: x", auth + "password: @sesame",
		"cluster: {zookeeper: ['127.0.0.1:1'], auth: {me:sesame}}",
		"cluster: {zookeeper: ['127.0.0.1:1'], password:sesame}",
		"cluster:\n  shards: 2\n    password:sesame",
		"kafka:\n  sasl:\n    mechanism: plain\n      password:sesame",
		"kafka: {sasl: {mechanism: '${SECRET_FOR_TEST}'}}",
		"peers: {other: {zookeeper: ['127.0.0.1:1'], token:sesame}}", "peers: {token:sesame}",
		"feature_stores: {f: {redis:redis://:sesame@127.0.0.1:1}}",
	} {
		path := filepath.Join(t.TempDir(), "trawl.yaml")
		if err := os.WriteFile(path, []byte("tables: {t: {kind: kv, key: id}}\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s\ngave %v", text, err)
		}
	}
}
