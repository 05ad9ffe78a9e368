package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/build"
)

func init() { register(gcCommand) }

func gcCommand(a *app) *cobra.Command {
	var dataDir string
	command := &cobra.Command{
		Use:   "gc",
		Short: "Remove old releases, and trim the update log",
		Long: `Removes the releases that are neither among the newest five nor under a day old, and
the files and records of the local update log that no remaining release needs.
It is safe beside running builds and nodes.`,
		Example: "  trawl gc",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			cfg.DataDir = cmp.Or(dataDir, cfg.DataDir)
			done, err := build.GC(cmd.Context(), cfg, time.Now())
			if err != nil {
				return err
			}
			if done.Warning != "" {
				a.out.note("warning: %s", done.Warning)
			}
			return a.out.print(done, func(w io.Writer) {
				fmt.Fprintf(w, "Removed releases: %d. Files: %d (%s). Log records: %d.\nReleases kept: %d.\n",
					done.Releases, done.Objects, byteSize(done.Bytes), done.LogRecords, done.Kept)
			})
		},
	}
	dataDirFlag(command, &dataDir)
	return command
}
