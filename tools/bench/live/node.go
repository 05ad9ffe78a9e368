package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/tools/bench/workload"
)

// foldAfterUpdates is how many a node lets a table take, at least.
const foldAfterUpdates = 500_000

// serveNew builds and serves a config whose sources lie in a folder.
func serveNew(ctx context.Context, dir, settings string) (*workload.Node, error) {
	path := filepath.Join(dir, "trawl.yaml")
	if err := os.WriteFile(path, []byte(settings), 0o666); err != nil {
		return nil, err
	}
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	if _, err := build.Run(ctx, cfg, build.Options{}); err != nil {
		return nil, err
	}
	return workload.Serve(ctx, path)
}

// awaitFolds returns once no table has so many updates that are not folded.
func awaitFolds(ctx context.Context, n *workload.Node, due int) error {
	return n.Await(ctx, func() error {
		status, err := n.Status(ctx)
		for _, t := range status.Tables {
			if int(t.Unfolded) >= due {
				time.Sleep(200 * time.Millisecond) // the node's CPU for a status counts too
				return errors.New("a fold is due")
			}
		}
		return err
	})
}

func post(ctx context.Context, url string, lines []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(lines))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-ndjson")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the node refused a batch: %s", body)
	}
	return err
}
