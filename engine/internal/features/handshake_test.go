package features_test

import (
	"errors"
	"strings"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestATimeoutWithNoRoomForTheHandshakeFailsOnlyAtFirst(t *testing.T) {
	redis := testbin.StartRedis(t)
	redis.Set("user:7:p", "age", "41")
	direct := redis.Client.Options().Addr
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	link := toxiproxy.NewProxy(server, "afar", testbin.FreeAddress(t), direct)
	_, err := link.Toxics.AddToxicJson(strings.NewReader(`{"type": "latency", "attributes": {"latency": 300}}`))
	if err := errors.Join(err, link.Start()); err != nil {
		t.Fatal(err)
	}
	defer link.Stop()
	p := project(t, strings.Replace(redis.URL, direct, link.Listen, 1))
	p.Run("build")
	s := p.Serve()
	s.Await(func() bool {
		_, body := s.Post("/v1/query", `{"dag": "who", "timeout_ms": 10000, "params": {"ids": ["7"], "ms": 550}}`)
		return strings.Contains(body, `"age":41`)
	})
}
