package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/store"
)

func init() { register(releasesCommand) }

func releasesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "releases",
		Short:   "List the releases in the store",
		Long:    "Lists the releases in the store, newest first. The newest is the current one.",
		Example: "  trawl releases\n  trawl releases --json | jq '.releases[0].release'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.openStore(cmd.Context())
			if err != nil {
				return err
			}
			defer s.Close()
			releases, err := s.Summaries(cmd.Context())
			if err != nil {
				return err
			}
			return a.out.print(map[string]any{"releases": releases}, func(w io.Writer) { writeReleases(w, releases) })
		},
	}
}

func (a *app) openStore(ctx context.Context) (*store.Store, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, cfg.Store, cfg.DataDir)
}

func writeReleases(w io.Writer, releases []store.Summary) {
	if len(releases) == 0 {
		fmt.Fprintln(w, "The store has no release yet; trawl build publishes one.")
		return
	}
	var g grid
	g.add("RELEASE", "CREATED (UTC)", "TABLES", "DAGS", "MODELS", "SIZE", "CAUSE")
	for _, r := range releases {
		number := fmt.Sprint(r.Release)
		if r.Current {
			number += " (current)"
		}
		if r.Error != "" {
			g.add(number, "", "", "", "", "", r.Error)
		} else {
			g.add(number, r.Created.Format(time.DateTime), r.Tables, r.DAGs, r.Models, byteSize(r.Bytes), r.Cause)
		}
	}
	g.write(w)
}
