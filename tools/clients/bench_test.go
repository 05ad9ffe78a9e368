package clients

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

var (
	shopPath = flag.String("shop", "", "the trawl.yaml of the benchmarks' shop, with 1,000 users or more")
	rounds   = flag.Int("rounds", 5, "how many rounds of 1,000 feeds each side is measured for")
	warmUps  = flag.Int("warm", 15, "how many rounds come before those in Java, for its compiler")
)

// cost is a driver's reply to feeds.
type cost struct {
	CPU float64 `json:"cpu_seconds"` // of its whole process
	Sum float64 // of all that it read from the pages
}

// BenchmarkFeed prints the caller's CPU for one feed, through each client and through its language's HTTP and JSON.
func BenchmarkFeed(b *testing.B) {
	needDrivers(b)
	if _, err := os.Stat(*shopPath); err != nil {
		b.Fatalf("-shop: %v", err)
	}
	p := testbin.New(b, nil)
	server := p.Serve("-c", *shopPath, "--data-dir", p.Dir)
	overRPC := command{Do: "feeds"}
	for user := range 1000 {
		overRPC.Users = append(overRPC.Users, strconv.Itoa(user+1))
	}
	overHTTP := overRPC
	overHTTP.HTTP = strings.TrimPrefix(server.URL, "http://")
	for _, c := range connectAll(b, server.RPC) {
		if c.style != "blocking" {
			continue
		}
		var client, http []float64
		warm := 1
		if c.driver.language == "java" {
			warm = *warmUps
		}
		for range warm + *rounds {
			var one, other cost
			decode(b, c.do(overRPC).succeeds().body, &one)
			decode(b, c.do(overHTTP).succeeds().body, &other)
			if one.Sum <= 0 || one.Sum/other.Sum < 1-1e-9 || one.Sum/other.Sum > 1+1e-9 {
				b.Fatalf("%s read %v from the client's pages, and %v from HTTP's", c.name, one.Sum, other.Sum)
			}
			client, http = append(client, one.CPU), append(http, other.CPU)
		}
		// Seconds for a thousand are milliseconds for one.
		fmt.Printf("%-6s  client %.3f ms  HTTP and JSON %.3f ms\n", c.driver.language, median(client), median(http))
	}
}

// median is that of the measured rounds.
func median(all []float64) float64 {
	return slices.Sorted(slices.Values(all[len(all)-*rounds:]))[*rounds/2]
}
