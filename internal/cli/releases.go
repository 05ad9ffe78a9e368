package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/internal/store"
)

func init() { register(releasesCommand) }

type releaseSummary struct {
	Release int       `json:"release"`
	Current bool      `json:"current"`
	Created time.Time `json:"created,omitzero"`
	Cause   string    `json:"cause"`
	Tables  int       `json:"tables"`
	DAGs    int       `json:"dags"`
	Models  int       `json:"models"`
	Bytes   int64     `json:"bytes"`
	Error   string    `json:"error,omitempty"` // why its manifest cannot be read
}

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
			releases, err := summariseReleases(cmd.Context(), s)
			if err != nil {
				return err
			}
			return a.print(map[string]any{"releases": releases}, func(w io.Writer) { writeReleases(w, releases) })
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

func summariseReleases(ctx context.Context, s *store.Store) ([]releaseSummary, error) {
	numbers, err := s.Releases(ctx)
	releases := []releaseSummary{}
	for _, n := range slices.Backward(numbers) {
		r := releaseSummary{Release: n, Current: len(releases) == 0}
		if m, err := s.Read(ctx, n); err != nil {
			r.Error = err.Error()
		} else {
			r.Created, r.Cause, r.Tables, r.DAGs, r.Models = m.Created, m.Cause, len(m.Tables), len(m.DAGs), len(m.Models)
			for _, object := range m.Objects() {
				r.Bytes += object.Bytes
			}
		}
		releases = append(releases, r)
	}
	return releases, cmp.Or(err, ctx.Err())
}

func writeReleases(w io.Writer, releases []releaseSummary) {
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
