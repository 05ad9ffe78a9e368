package sdk_test

import (
	"testing"

	"github.com/trawl/trawl/internal/testbin"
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
