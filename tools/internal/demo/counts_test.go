package demo_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

func TestTheCountsExampleFollowsClicksAndCapsFrequency(t *testing.T) {
	p := testbin.New(t, map[string]string{
		"items.csv":     "item,title,category,brand,price,stock\na,A,c,b,1,1\nb,B,c,b,1,1\n",
		"purchases.csv": "item,time\na,2025-01-01\nb,2025-01-01\n",
	})
	p.Env = []string{"SHOP=" + p.Dir}
	config := filepath.Join(testenv.Root(), "configs", "examples", "live-counts", "trawl.yaml")
	p.Run("build", "-c", config)
	server := p.Serve("-c", config)
	for _, step := range []struct{ table, events, want string }{
		{"stats", `{"item": "a", "type": "view"}`, "[{b} {a}]"},
		{"stats", `{"item": "a", "type": "click"}`, "[{a} {b}]"},
		{"shown", strings.Repeat(`{"user": "7", "item": "a"}`+"\n", 2), "[{a} {b}]"},
		{"shown", `{"user": "7", "item": "a"}`, "[{b}]"},
	} {
		if status, answer := server.Post("/v1/tables/"+step.table+"/updates", step.events); status != 200 {
			t.Fatal(answer)
		}
		var answer struct {
			Results struct{ Page []struct{ ID string } }
		}
		p.JSON(&answer, "query", "-c", config, "--dag", "popular", "-p", "user=7")
		if got := fmt.Sprint(answer.Results.Page); got != step.want {
			t.Fatalf("after %s the page is %s, want %s", step.events, got, step.want)
		}
	}
}
