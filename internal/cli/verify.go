package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/internal/build"
)

func init() { register(verifyCommand) }

func verifyCommand(a *app) *cobra.Command {
	var release releaseFlag
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check every byte of the current release",
		Long: `Reads the manifest, the parts and the models of a release from the store, checks
every byte against its checksum, and names each file that is damaged or missing.`,
		Example: "  trawl verify\n  trawl verify --release 41",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.openStore(cmd.Context())
			if err != nil {
				return err
			}
			defer s.Close()
			bars := a.progress()
			v, err := build.Verify(cmd.Context(), s, int(release), bars.show)
			bars.clear()
			if err != nil {
				return err
			}
			return a.print(v, func(w io.Writer) {
				fmt.Fprintf(w, "Release %d is sound: %d files, %s.\n", v.Release, v.Files, byteSize(v.Bytes))
			})
		},
	}
	command.Flags().Var(&release, "release", "the `RELEASE` to check (default: the current one)")
	return command
}
