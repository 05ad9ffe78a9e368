package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/engine/store"
)

func init() { register(verifyCommand) }

func verifyCommand(a *app) *cobra.Command {
	var release releaseFlag
	var all, storeOnly bool
	var dataDir string
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check every byte of the current release",
		Long: `Reads the manifest, the parts and the models of a release from the store, and the
update log, checkpoints and cache in data_dir. It checks them against their checksums,
and names each file that is damaged or missing.`,
		Example: "  trawl verify\n  trawl verify --release 41\n  trawl verify --all",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if all && release != 0 {
				return usagef("give --all or --release, not both")
			}
			v, err := a.verify(cmd.Context(), int(release), all, storeOnly, dataDir)
			if err != nil {
				return err
			}
			return a.out.print(v, func(w io.Writer) {
				what := fmt.Sprint("Release ", v.Release)
				if all {
					what = "Every release"
				}
				fmt.Fprintf(w, "%s is sound: %d files, %s.\n", what, v.Files, byteSize(v.Bytes))
			})
		},
	}
	command.Flags().Var(&release, "release", "the `RELEASE` to check (default: the current one)")
	command.Flags().BoolVar(&all, "all", false, "check every release in the store")
	command.Flags().BoolVar(&storeOnly, "store-only", false, "leave out data_dir, as on a machine with no node")
	dataDirFlag(command, &dataDir)
	return command
}

func (a *app) verify(ctx context.Context, release int, all, storeOnly bool, dataDir string) (*build.Verified, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	cfg.DataDir = cmp.Or(dataDir, cfg.DataDir)
	s, err := store.Open(ctx, cfg.Store, cfg.DataDir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	var releases []int
	if all {
		releases, err = s.Releases(ctx)
		if err != nil {
			return nil, err
		}
	} else if release != 0 {
		releases = []int{release}
	}
	bars := a.out.progress()
	defer bars.clear()
	v, err := build.Verify(ctx, s, releases, bars.show)
	if storeOnly {
		return v, err
	}
	err = errors.Join(err, s.VerifyCache(ctx), node.VerifyDataDir(ctx, cfg.DataDir))
	if current, unread := s.Current(ctx); unread == nil { // an earlier release can be verified without it
		options := &node.Options{Config: cfg, Purpose: node.Verifying, NamedDataDir: dataDir != ""}
		if wrong := node.CheckDataDir(ctx, options, s, current); wrong != nil {
			err = errors.Join(err, fmt.Errorf("%w. --store-only checks the store alone", wrong))
		}
	}
	return v, err
}
