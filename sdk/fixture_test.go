package sdk_test

import (
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

func connect(t testing.TB, config sdk.Config) *sdk.Client {
	t.Helper()
	client, err := sdk.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func clientOf(t testing.TB, servers ...*testbin.Server) *sdk.Client {
	t.Helper()
	var config sdk.Config
	for _, server := range servers {
		config.Addresses = append(config.Addresses, server.RPC)
	}
	return connect(t, config)
}

var shopFiles = map[string]string{
	"trawl.yaml": `
tables:
  items: {kind: kv, source: items.csv, key: id, fields: {title: string, price: float}}
  similar: {kind: kvv, source: similar.csv, key: item, value: neighbour, score: weight}
`,
	"items.csv":   "id,title,price\ntea,Green tea,4.5\nmug,Blue mug,8\nkettle,Steel kettle,\nspoon,Teaspoon,1.25\n",
	"similar.csv": "item,neighbour,weight\ntea,mug,0.75\ntea,kettle,0.5\ntea,spoon,0.25\nmug,spoon,1\n",
	"dags/similar.json": `{"params": {"item": {"type": "string"}, "k": {"default": 2}}, "fields": ["items.title", "items.price"],
		"nodes": [{"id": "page", "op": "list", "table": "similar", "key": "$item", "limit": "$k"}]}`,
}

var likeTea = sdk.Request{Stored: "similar", Params: map[string]any{"item": "tea"}}

// shop builds a small shop, with further settings.
func shop(t *testing.T, settings string) *testbin.Project {
	t.Parallel()
	p := testbin.New(t, shopFiles)
	p.Write("trawl.yaml", shopFiles["trawl.yaml"]+settings)
	p.Run("build")
	return p
}
