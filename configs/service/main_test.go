package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

func TestFeedOfTheDemoShop(t *testing.T) {
	address := testbin.FreeAddress(t)
	demo := testbin.Start(t,
		testbin.New(t, nil).Command("demo", "--dir", "shop", "--http", "127.0.0.1:0", "--rpc", address))
	demo.Await(func() bool { return strings.Contains(demo.Log(), "Serving until") })
	trawl, err := sdk.New(sdk.Config{Addresses: []string{address}})
	if err != nil {
		t.Fatal(err)
	}
	defer trawl.Close()
	var response *httptest.ResponseRecorder
	get := func(path string) int {
		response = httptest.NewRecorder()
		routes(trawl).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		return response.Code
	}
	demo.Await(func() bool { return get("/feed/7?k=5") != http.StatusServiceUnavailable })
	var page []product
	if json.Unmarshal(response.Body.Bytes(), &page) != nil || len(page) != 5 || page[0].Title == "" ||
		page[0].Price == nil {
		t.Errorf("the feed is %s", response.Body)
	}
	if status := get("/feed/7?k=0"); status != http.StatusBadRequest {
		t.Errorf("a wrong k gives %d", status)
	}
	demo.Stop()
	if status := get("/feed/7"); status != http.StatusServiceUnavailable {
		t.Errorf("with Trawl down the status is %d", status)
	}
}
