package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/trawl/trawl/sdk"
	"github.com/trawl/trawl/sdk/graph"
)

func Example() {
	address, stop := serveShop()
	defer stop()

	client, err := sdk.New(sdk.Config{Addresses: []string{address}})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	response, err := client.Query(context.Background(), sdk.Request{Stored: "similar", Params: map[string]any{"item": "tea"}})
	if err != nil {
		log.Fatal(err)
	}
	var page []struct {
		Score float64  `trawl:"score"`
		Title string   `trawl:"items.title"`
		Price *float64 `trawl:"items.price"` // nil where there is none
	}
	if err := response.Decode("page", &page); err != nil {
		log.Fatal(err)
	}
	for _, product := range page {
		fmt.Println(product.Title, product.Score, product.Price != nil)
	}
	// Output:
	// Blue mug 0.75 true
	// Steel kettle 0.5 false
}

// A template describes a channel once, and each request says which to run.
func Example_template() {
	client, stop := shopClient()
	defer stop()

	dag, err := graph.DAG{
		Params: map[string]graph.Param{"basket": {Type: "strings"}, "channels": {}},
		Templates: map[string]graph.Template{"under": {
			Params: map[string]graph.Param{"price": {Type: "float"}},
			Nodes:  []graph.Node{{ID: "found", Op: graph.X2I{In: "input", Table: "similar", Where: "items.price < $price"}}},
		}},
		Nodes: []graph.Node{
			{ID: "chosen", Op: graph.Items{IDs: graph.Ref[[]string]("basket")}},
			{ID: "recall", Op: graph.Subgraph{In: "chosen", Template: "under", Each: graph.Ref[[]graph.Instance]("channels")}},
			{ID: "page", Op: graph.Merge{In: []graph.Input{{Node: "recall"}}, Method: "sum"}, Limit: graph.Val(10)},
		},
	}.JSON()
	check(err)

	response, err := client.Query(context.Background(), sdk.Request{DAG: dag, Params: map[string]any{
		"basket": []string{"tea"},
		"channels": []graph.Instance{
			{Name: "cheap", Params: map[string]any{"price": 2}, Weight: graph.Val(4.0)},
			{Name: "any", Params: map[string]any{"price": 100}},
		},
	}})
	check(err)
	var page []sdk.Candidate
	check(response.Decode("page", &page))
	for _, c := range page {
		fmt.Println(c.ID, c.Score, c.Channels)
	}
	// Output:
	// spoon 1.25 map[recall/any/found:0.25 recall/cheap/found:0.25]
	// mug 0.75 map[recall/any/found:0.75]
}

func ExampleClient_Update() {
	client, stop := shopClient()
	defer stop()
	ctx := context.Background()

	check(client.Update(ctx, "items", map[string]any{"_op": "patch", "id": "mug", "price": 6.5}))

	response, err := client.Query(ctx, sdk.Request{Stored: "similar", Params: map[string]any{"item": "tea"}})
	check(err)
	var page []sdk.Candidate
	check(response.Decode("page", &page))
	fmt.Println(page[0].Fields)
	// Output: map[items.price:6.5 items.title:Blue mug]
}

func ExampleVerdict() {
	client, stop := shopClient()
	defer stop()

	response, err := client.Query(context.Background(), sdk.Request{Stored: "similar", Params: map[string]any{"item": "tea"}, Why: []string{"spoon"}})
	check(err)
	for _, verdict := range response.Why["spoon"] {
		fmt.Println(verdict.Node, verdict.Outcome, verdict.Position)
	}
	// Output: page cut 3
}

func ExampleError() {
	client, stop := shopClient()
	defer stop()

	_, err := client.Query(context.Background(), sdk.Request{Stored: "similar", Params: map[string]any{"item": "tea", "k": -1}})
	if failure, ok := errors.AsType[*sdk.Error](err); ok {
		fmt.Println(errors.Is(err, sdk.ErrBadRequest), failure.Node)
	}
	// Output: true page
}
