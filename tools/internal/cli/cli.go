// Package cli is the trawl command. Each subcommand is a file that registers itself.
package cli

//go:generate go test . -run ^TestCommandsPage$ -count=1 -update

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/trawl/trawl/internal/config"
)

// version is set by the linker in release builds.
var version string

// app is what every subcommand shares.
type app struct {
	configPath string
	out        printer
}

var commands []func(*app) *cobra.Command

// register adds a subcommand. Call it from init.
func register(command func(*app) *cobra.Command) { commands = append(commands, command) }

func (a *app) loadConfig() (*config.Config, error) { return config.Load(a.configPath) }

// usageError is a wrong call, as opposed to a failure.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command line and returns the exit status. The first signal cancels
// the command's context, and a second ends the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	logging.Disable() // the Redis client would repeat its errors on standard error, in a format of its own
	return (&app{out: printer{stdout: os.Stdout, stderr: os.Stderr}}).run(ctx, os.Args[1:])
}

func (a *app) run(ctx context.Context, args []string) int {
	root, started := a.root(), false
	// Whatever cobra refuses before a command starts is a wrong call.
	for _, command := range root.Commands() {
		run := command.RunE
		command.RunE = func(cmd *cobra.Command, args []string) error {
			started = true
			return run(cmd, args)
		}
	}
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	a.out.note("%s: %v", command.CommandPath(), err)
	if _, wrongCall := errors.AsType[usageError](err); wrongCall || !started {
		a.out.note("See '%s --help'.", command.CommandPath())
		return 2
	}
	return 1
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "trawl",
		Short:         "Trawl is a retrieval engine for recommendations",
		Example:       "  trawl demo\n  trawl build && trawl query --dag feed -p user=42",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.out.stdout)
	root.SetErr(a.out.stderr)
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "trawl.yaml", "the config `FILE`")
	root.PersistentFlags().BoolVar(&a.out.json, "json", false, "write JSON, also to a terminal")
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
