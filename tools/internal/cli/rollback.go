package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/build"
)

func init() { register(rollbackCommand) }

func rollbackCommand(a *app) *cobra.Command {
	var to releaseFlag
	var force bool
	command := &cobra.Command{
		Use:   "rollback [NAME...]",
		Short: "Publish an earlier release, or some of it, again",
		Long: `Publishes a new release in which what is named, or everything, is as it was in an
earlier one. A NAME is a table, dags, dags/NAME, models or models/NAME. Without --to it
undoes the last build or rollback, whatever snapshots came after.

No update is lost: nodes replay them over the restored tables.`,
		Example: "  trawl rollback\n  trawl rollback items dags/feed --to 41",
		RunE: func(cmd *cobra.Command, names []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			report, err := build.Rollback(cmd.Context(), cfg, names, int(to), force)
			if err != nil {
				return err
			}
			a.out.warn(report)
			return a.out.print(report, func(w io.Writer) { writeReport(w, report) })
		},
	}
	command.Flags().Var(&to, "to", "the `RELEASE` to restore (default: the one before the last build)")
	command.Flags().BoolVar(&force, "force", false, "restore what is named even if that breaks a stored DAG")
	return command
}
