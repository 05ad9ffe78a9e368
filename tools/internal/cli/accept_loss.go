package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
)

func init() { register(acceptLossCommand) }

func acceptLossCommand(a *app) *cobra.Command {
	var dataDir string
	command := &cobra.Command{
		Use:   "accept-loss [TABLE...]",
		Short: "Serve tables again without the updates that their log or topic has lost",
		Long: `A node does not serve a table whose update log or topic lacks updates that it needs. This command
applies the updates that are left, and publishes the tables as a release that starts past the gaps.
Every node then loads that release, also one that still holds the lost updates: export from it first.

With no TABLE it takes every table that has a gap. Run it with the data_dir of the node that serves.`,
		Example: "  trawl accept-loss items",
		RunE: func(cmd *cobra.Command, names []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			cfg.DataDir = cmp.Or(dataDir, cfg.DataDir)
			options := a.oneShotOptions(cfg)
			options.AcceptLoss = true
			options.Purpose = node.Verifying // the wrong data_dir would look like a gap
			n, err := node.Open(cmd.Context(), options)
			if err != nil {
				return err
			}
			defer n.Close()
			outcome, err := n.PublishLoss(cmd.Context(), names)
			if err != nil {
				return err
			}
			return a.out.print(outcome, func(w io.Writer) { writeAcceptedLoss(w, outcome) })
		},
	}
	dataDirFlag(command, &dataDir)
	return command
}

func writeAcceptedLoss(w io.Writer, outcome *node.AcceptedLoss) {
	if len(outcome.Gaps) == 0 {
		fmt.Fprintf(w, "Release %s has no gap to accept.\n", outcome.Release)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(outcome.Gaps)) {
		for _, gap := range outcome.Gaps[name] {
			fmt.Fprintf(w, "%s: %s\n", safe(name), safe(gap))
		}
	}
	fmt.Fprintf(w, "Published release %s, with the updates that are left.\n", outcome.Release)
}
