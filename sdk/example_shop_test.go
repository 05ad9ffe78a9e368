package sdk_test

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/sdk"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// serveShop stands for trawl build and trawl serve in the examples.
func serveShop() (address string, stop func()) {
	dir, err := os.MkdirTemp("", "shop")
	check(err)
	for name, text := range shopFiles {
		path := filepath.Join(dir, name)
		check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)))
	}
	cfg, err := config.Load(filepath.Join(dir, "trawl.yaml"))
	check(err)
	ctx, cancel := context.WithCancel(context.Background())
	_, err = build.Run(ctx, cfg, build.Options{})
	check(err)
	n, err := node.Open(ctx, node.Options{Config: cfg})
	check(err)
	check(n.Reload(ctx))
	server, err := rpc.Listen(rpc.Node{Query: n.Query, Update: n.Apply}, rpc.Options{Address: "127.0.0.1:0", Config: cfg, Logger: slog.Default()})
	check(err)
	served := make(chan error)
	go func() { served <- server.Serve(ctx) }()
	return server.Addr(), func() {
		cancel()
		check(errors.Join(<-served, n.Close(), os.RemoveAll(dir)))
	}
}

func shopClient() (client *sdk.Client, stop func()) {
	address, stopServing := serveShop()
	client, err := sdk.New(sdk.Config{Addresses: []string{address}})
	check(err)
	return client, func() {
		check(client.Close())
		stopServing()
	}
}
