package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/monitor"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/engine/server"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/rpc"
	"github.com/trawl/trawl/internal/rpc/auth"
)

func init() { register(serveCommand) }

type serveFlags struct {
	http, rpc, dataDir string
	insecure           bool
	cluster            clusterFlags
	listening          func(url string) // unless nil, is called once the port is taken
}

func serveCommand(a *app) *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the current release, and follow new ones",
		Long: `Serve answers queries and takes updates until it is interrupted, and then finishes the
requests that have begun. It notices a new release within two seconds, and swaps to it with
no failed request. With no release yet it stays up, and is not ready.

With a cluster section in the config it holds one shard, and asks the other nodes for the rest.
When interrupted it first says that it is leaving, and answers for cluster.drain more.

TRAWL_QUERY_TOKEN guards queries, and TRAWL_ADMIN_TOKEN everything.`,
		Example: "  trawl serve\n  TRAWL_ADMIN_TOKEN=$(cat admin.token) trawl serve --http 0.0.0.0:7700",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, address := range []string{flags.http, flags.rpc} {
				if _, _, err := net.SplitHostPort(address); err != nil {
					return usagef("%q is not HOST:PORT", address)
				}
			}
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			return serve(cmd.Context(), cfg, flags, a.out.stderr)
		},
	}
	command.Flags().StringVar(&flags.http, "http", "127.0.0.1:7700", "the `ADDR` for HTTP")
	command.Flags().StringVar(&flags.rpc, "rpc", "127.0.0.1:7701", "the `ADDR` for RPC")
	command.Flags().BoolVar(&flags.insecure, "insecure", false, "listen beyond loopback with no admin token")
	dataDirFlag(command, &flags.dataDir)
	flags.cluster.addTo(command)
	return command
}

func dataDirFlag(command *cobra.Command, dir *string) {
	command.Flags().StringVar(dir, "data-dir", "", "the node's own `DIR`, in place of data_dir")
}

func newLogger(cfg *config.Config, w io.Writer) *slog.Logger {
	if cfg.Monitoring.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(&safeJSON{out: w}, nil))
	}
	return slog.New(slog.NewTextHandler(w, nil))
}

// serve runs a node until ctx ends.
func serve(ctx context.Context, cfg *config.Config, flags serveFlags, stderr io.Writer) (err error) {
	cfg.DataDir = cmp.Or(flags.dataDir, cfg.DataDir)
	logger, tokens := newLogger(cfg, stderr), auth.FromEnvironment()
	slog.SetDefault(logger) // for panics in operators, and libraries
	timings := monitor.NewTimings()
	n, member, err := flags.cluster.open(ctx, node.Options{Config: cfg, Observer: timings, Logger: logger}, tokens)
	if err != nil {
		return err
	}
	var front interface {
		node.Querier
		io.Closer
	} = n
	if member != nil {
		front = member
	}
	defer func() { err = errors.Join(err, front.Close()) }()
	watched := monitor.New(front, n, timings)
	defer watched.Close()
	s, err := server.Listen(n, server.Options{
		Monitor: watched, Address: flags.http, Tokens: tokens, Insecure: flags.insecure,
	})
	if err != nil {
		return err
	}
	var calls *rpc.Server
	if flags.rpc != "" {
		calls, err = rpc.Listen(rpc.Node{Query: watched.Query, Update: n.Apply, Events: n.SendEvents, Status: s.Status},
			rpc.Options{Address: flags.rpc, Tokens: tokens, Insecure: flags.insecure, Config: cfg, Logger: logger})
		if err != nil {
			return fmt.Errorf("--rpc: %w", err)
		}
		logger.Info("listening", "rpc", calls.Addr())
	}
	logger.Info("listening", "url", s.URL())
	if tokens.Admin == "" && tokens.Query != "" {
		logger.Warn("without " + auth.AdminVariable + ", nobody can send updates or read status and metrics")
	} else if tokens.Admin == "" && cfg.InlineDAGs != "" {
		logger.Warn("without " + auth.AdminVariable + ", inline_dags confines nobody")
	}
	if flags.listening != nil {
		flags.listening(s.URL())
	}
	switch {
	case calls == nil:
		return s.Serve(ctx)
	case member != nil:
		return member.Serve(ctx, s, calls)
	}
	return s.ServeWith(ctx, calls)
}
