package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
)

func init() { register(snapshotCommand) }

func snapshotCommand(a *app) *cobra.Command {
	var dataDir string
	command := &cobra.Command{
		Use:   "snapshot",
		Short: "Publish the tables, with their updates so far, as a release",
		Long: `Snapshot folds every acknowledged update into new parts, and publishes them with their position
in the update log or topic. Nodes then start from that position, and the store alone restores the
tables up to it. It runs in its own process, whether or not a node is serving.`,
		Example: "  trawl snapshot && trawl gc",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			n, err := a.openOneShot(cmd.Context(), dataDir, "", node.Writing)
			if err != nil {
				return err
			}
			defer n.Close()
			outcome, err := n.Snapshot(cmd.Context())
			if err != nil {
				return err
			}
			return a.out.print(outcome, func(w io.Writer) {
				if len(outcome.Tables) == 0 {
					fmt.Fprintf(w, "Release %s holds every update already.\n", outcome.Release)
				} else {
					fmt.Fprintf(w, "Published release %s, with the updates of %s.\n",
						outcome.Release, strings.Join(outcome.Tables, ", "))
				}
			})
		},
	}
	dataDirFlag(command, &dataDir)
	return command
}
