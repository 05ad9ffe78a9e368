package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/trawl/trawl/engine"
)

const shop = `
tables:
  similar: {kind: kvv, source: similar.csv, key: item, value: neighbour, score: weight}
`

func Example() {
	dir, err := os.MkdirTemp("", "shop")
	check(err)
	defer os.RemoveAll(dir)
	check(os.WriteFile(filepath.Join(dir, "trawl.yaml"), []byte(shop), 0o666))
	check(os.WriteFile(filepath.Join(dir, "similar.csv"), []byte("item,neighbour,weight\ntea,mug,0.75\ntea,kettle,0.25\n"), 0o666))

	ctx := context.Background()
	trawl, err := engine.Open(ctx, filepath.Join(dir, "trawl.yaml"))
	check(err)
	defer trawl.Close()
	check(trawl.Build(ctx, engine.BuildOptions{}))

	_, err = trawl.Update(ctx, "similar", []byte(`{"item": "tea", "neighbour": "biscuits", "weight": 0.5}`))
	check(err)

	response, err := trawl.Query(ctx, []byte(`{"dag": {"nodes": [{"id": "page", "op": "list", "table": "similar", "key": "tea"}]}}`))
	check(err)
	var answer struct {
		Results map[string][]struct {
			ID    string
			Score float64
		}
	}
	check(json.Unmarshal(response, &answer))
	fmt.Println(answer.Results["page"])

	_, err = trawl.Query(ctx, []byte(`{"dag": "feed"}`))
	if refusal, ok := errors.AsType[*engine.Error](err); ok {
		fmt.Println(refusal.Code)
	}
	// Output:
	// [{mug 0.75} {biscuits 0.5} {kettle 0.25}]
	// not_found
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
