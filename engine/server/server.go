// Package server is a node's HTTP API.
//
// Not a stable API: its routes are promised, and its Go names are not.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trawl/trawl/engine/internal/peers"
	"github.com/trawl/trawl/engine/monitor"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/trust"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
)

// transferTimeout bounds the sending of a request, and of each chunk of a response.
const transferTimeout = time.Minute

// Options describes a server.
type Options struct {
	Address  string
	Tokens   auth.Tokens
	Monitor  *monitor.Monitor // the Querier that answers: the node or its proxy, watched
	Insecure bool             // serves beyond loopback, and under any host name, with no admin token
}

// Server answers HTTP for one node.
type Server struct {
	Options
	node     *node.Node
	listener net.Listener
	http     *http.Server
	api      *api
}

// Listen takes the address, ready for Serve.
func Listen(n *node.Node, o Options) (*Server, error) {
	s := &Server{Options: o, node: n}
	s.api = &api{
		node: n, monitor: o.Monitor, guard: guard{o.Tokens, o.Insecure},
		batches: limits.NewBatches(n.Config.Limits), transfers: limits.NewTransfers(n.Config.Limits),
		statusBody: s.Status,
	}
	rt := &router{api: s.api, logger: n.Logger}
	s.http = &http.Server{
		Handler: rt.handler(), ErrorLog: slog.NewLogLogger(n.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: transferTimeout,
		IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	if files := n.Config.TLS; files != nil {
		secure, err := trust.Serving(files.Cert, files.Key, n.Logger)
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		s.http.TLSConfig = secure
	}
	var err error
	s.listener, err = o.Tokens.Listen(o.Address, o.Insecure)
	return s, err
}

// ServePeers adds the calls of peer clusters to an RPC server that has yet to serve.
func (s *Server) ServePeers(calls *rpc.Server) {
	peers.Serve(calls, peers.Host{Answer: s.Monitor.AnswerPeer, CatalogSchema: s.node.CatalogSchema})
}

// URL is where the server listens.
func (s *Server) URL() string {
	if s.node.Config.TLS != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// member is a node that answers for this one's tables. Alone, a node lists itself.
type member struct {
	URL     string `json:"url"`
	Release string `json:"release"`
}

// Status returns the body of GET /v1/status.
func (s *Server) Status() any {
	status := s.Monitor.Status()
	if status.Cluster != nil {
		return status
	}
	return struct {
		node.Status
		Members []member `json:"members"`
	}{status, []member{{s.URL(), status.Release}}}
}

// ServeWith runs this server and an RPC server, until ctx ends or either fails.
func (s *Server) ServeWith(ctx context.Context, calls *rpc.Server) error {
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error { return calls.Serve(ctx) })
	servers.Go(func() error { return s.Serve(ctx) })
	return servers.Wait()
}

// Serve answers until ctx ends, and then finishes the requests that have begun.
func (s *Server) Serve(ctx context.Context) error {
	failed := make(chan error, 1)
	go func() {
		if s.node.Config.TLS != nil {
			failed <- s.http.ServeTLS(s.listener, "", "")
		} else {
			failed <- s.http.Serve(s.listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.node.Logger.Info("draining")
	draining, cancel := context.WithTimeout(context.Background(), limits.DrainTimeout)
	defer cancel()
	err := s.http.Shutdown(draining)
	if errors.Is(err, context.DeadlineExceeded) {
		s.node.Logger.Warn("cutting off the requests that are still running", "after", limits.DrainTimeout)
		err = s.http.Close()
	}
	<-failed
	return err
}
