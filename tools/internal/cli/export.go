package cli

import (
	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
)

func init() { register(exportCommand) }

func exportCommand(a *app) *cobra.Command {
	var flags targetFlags
	command := &cobra.Command{
		Use:   "export TABLE",
		Short: "Write a table out as JSON Lines",
		Long: `Export writes a table as it is at one moment, updates included, under the source's column
names. Build and push read the output back.`,
		Example: "  trawl export items > items.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			tables, err := a.openTarget(cmd.Context(), flags, args[0], node.Exporting)
			if err != nil {
				return err
			}
			defer tables.Close()
			out := a.out.stdout
			if isTerminal(out) {
				out = &safeJSON{out: out}
			}
			return tables.Export(cmd.Context(), args[0], out)
		},
	}
	flags.addTo(command)
	return command
}
