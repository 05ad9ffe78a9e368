package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/sdk"
)

// Binary returns the path of the checkout's trawl command. The working directory must be within the checkout.
var Binary = testbin.Build

// Node is a running trawl serve, and a client of it.
type Node struct {
	*Process
	Client   *sdk.Client
	URL, RPC string
	dir      string
}

// Serve starts the real binary on a config, with an empty data_dir and on free loopback
// ports, and waits until it is ready.
func Serve(ctx context.Context, config string, flags ...string) (*Node, error) {
	return ServeUnder(ctx, nil, config, flags...)
}

// ServeUnder is Serve through a command that executes its last arguments, such as one that sets a limit.
func ServeUnder(ctx context.Context, wrapper []string, config string, flags ...string) (_ *Node, err error) {
	binary, errBinary := Binary()
	address, errHTTP := testbin.FindFreeAddress()
	rpc, errRPC := testbin.FindFreeAddress()
	if err := errors.Join(errBinary, errHTTP, errRPC); err != nil {
		return nil, err
	}
	n := &Node{URL: "http://" + address, RPC: rpc}
	n.dir, err = os.MkdirTemp("", "trawl-bench-node")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(n.dir)
		}
	}()
	args := append([]string{
		"serve", "-c", config, "--http", address, "--rpc", rpc, "--data-dir", n.DataDir(),
	}, flags...)
	args = slices.Concat(wrapper, []string{binary}, args)
	n.Process, err = Start(exec.Command(args[0], args[1:]...), filepath.Join(n.dir, "log"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	err = n.Await(ctx, func() error {
		_, err := n.Call(ctx, http.MethodGet, "/readyz")
		return err
	})
	if err != nil {
		return nil, err
	}
	n.Client, err = sdk.New(sdk.Config{Addresses: []string{rpc}})
	if err != nil {
		n.Stop()
	}
	return n, err
}

// DataDir returns the node's data_dir.
func (n *Node) DataDir() string { return filepath.Join(n.dir, "data") }

// Call returns the body of an HTTP route that takes none.
func (n *Node) Call(ctx context.Context, method, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, n.URL+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, body)
	}
	return body, err
}

// Status returns what the node says of itself.
func (n *Node) Status(ctx context.Context) (status node.Status, err error) {
	body, err := n.Call(ctx, http.MethodGet, "/v1/status")
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// Close stops the node and removes its data_dir.
func (n *Node) Close() {
	n.Client.Close()
	n.Stop()
	os.RemoveAll(n.dir)
}
