package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/build"
)

func init() { register(checkCommand) }

func checkCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Check the config, the models and every stored DAG",
		Long: `Checks the config, the models and every stored DAG against the config's tables and
those of its peers that answer. It builds nothing, and needs neither the sources nor the store.`,
		Example: "  trawl check -c deploy/trawl.yaml",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			checked, err := build.Check(cfg)
			if err != nil {
				return err
			}
			return a.out.print(checked, func(w io.Writer) {
				fmt.Fprintf(w, "%s is sound. Tables: %d. Stored DAGs: %d. Models: %d.\n",
					a.configPath, len(checked.Tables), len(checked.DAGs), len(checked.Models))
				for _, warning := range checked.Warnings {
					fmt.Fprintln(w, "warning:", safe(warning))
				}
			})
		},
	}
}
