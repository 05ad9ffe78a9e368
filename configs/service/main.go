// Service is an example of a recommendation service in front of the demo shop:
//
//	trawl demo --rpc 127.0.0.1:7701
//	go run ./configs/service
//	curl '127.0.0.1:8080/feed/7?k=5'
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/trawl/trawl/sdk"
)

const budget, largestPage = 500 * time.Millisecond, 100

type product struct {
	ID       string   `trawl:"id" json:"id"`
	Title    string   `trawl:"items.title" json:"title"`
	Category string   `trawl:"items.category" json:"category"`
	Price    *float64 `trawl:"items.price" json:"price"`
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the `ADDR` to serve on")
	nodes := flag.String("trawl", "127.0.0.1:7701", "the RPC `ADDRS` of Trawl's nodes, with commas between")
	flag.Parse()
	trawl, err := sdk.New(sdk.Config{Addresses: strings.Split(*nodes, ","), Token: os.Getenv("TRAWL_QUERY_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *listen, Handler: routes(trawl), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func routes(trawl *sdk.Client) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /feed/{user}", func(w http.ResponseWriter, req *http.Request) {
		k, err := strconv.Atoi(cmp.Or(req.FormValue("k"), "20"))
		if err != nil || k < 1 || k > largestPage {
			http.Error(w, "k must be a number from 1 to "+strconv.Itoa(largestPage), http.StatusBadRequest)
			return
		}
		page, err := feed(req.Context(), trawl, req.PathValue("user"), k)
		if err != nil {
			log.Printf("feed: %q", err)
			http.Error(w, "there are no recommendations just now", statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(page) // a visitor who has gone hears nothing
	})
	return mux
}

// feed passes the visitor's context on, so that Trawl stops working if they leave.
func feed(ctx context.Context, trawl *sdk.Client, user string, k int) (page []product, err error) {
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	response, err := trawl.Query(ctx, sdk.Request{Stored: "feed", Params: map[string]any{"user": user, "k": k}})
	if err == nil {
		err = response.Decode("page", &page)
	}
	return page, err
}

func statusOf(err error) int {
	if errors.Is(err, sdk.ErrOverloaded) || errors.Is(err, sdk.ErrUnavailable) || errors.Is(err, sdk.ErrTimeout) {
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
