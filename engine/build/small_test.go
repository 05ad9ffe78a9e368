package build

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestOnlySmallTablesAreCopiedToEveryNode(t *testing.T) {
	rows := func(n int) string {
		var text strings.Builder
		text.WriteString("id,name\n")
		for i := range n {
			fmt.Fprintf(&text, "%d,%0200d\n", i, i)
		}
		return text.String()
	}
	p := testbin.New(t, map[string]string{"big.csv": rows(10_000), "small.csv": rows(2), "trawl.yaml": `
parts: 2
tables:
  big: {kind: kv, source: big.csv, key: id, fields: {name: string}}
  small: {kind: kv, source: small.csv, key: id, fields: {name: string}}
  split: {kind: kv, source: small.csv, key: id, fields: {name: string}, shard: key}
`})
	build := func() string {
		cfg, err := config.Load(filepath.Join(p.Dir, "trawl.yaml"))
		if err == nil {
			_, err = Run(t.Context(), cfg, Options{})
		}
		if err != nil {
			t.Fatal(err)
		}
		s, err := store.Open(t.Context(), cfg.Store, cfg.DataDir)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		m, err := s.Current(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(m.Tables["big"].Shard, " ", m.Tables["small"].Shard, " ", m.Tables["split"].Shard)
	}
	for range 2 {
		if shards := build(); shards != "key none key" {
			t.Errorf("the tables have the shard settings %s", shards)
		}
	}
	p.Write("small.csv", rows(2000))
	if shards := build(); shards != "key key key" {
		t.Errorf("after one has grown, the tables have the shard settings %s", shards)
	}
}
