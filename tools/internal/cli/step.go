package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/build"
)

func init() { register(stepCommand) }

// steps are what a scheduler calls in turn to spread a build over machines.
type steps struct{ app *app }

func stepCommand(a *app) *cobra.Command {
	run := steps{a}
	return withBuildFlags(&cobra.Command{
		Use:   "step plan [NAME...] | read FILE | part PART | publish",
		Short: "Run one step of a build that is spread over machines",
		Long: `This is for schedulers, such as the Spark job in tools/spark.

plan prints what a build would do; it alone takes the names and flags of build.
read prints the checked rows of a table's file, and part builds and stores a part
from its rows; files and parts are numbered from 0. publish makes the release.
docs/large-builds.md says what each takes on standard input.`,
		Example: "  trawl step plan items >plan.json\n  cat plan.json parts.jsonl | trawl step publish",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, in := cmd.Context(), bufio.NewReader(cmd.InOrStdin())
			switch step := args[0]; {
			case step == "plan":
				return run.plan(cmd, args[1:])
			case slices.ContainsFunc([]string{"as-of", "keep-updates", "force"}, cmd.Flags().Changed):
				return usagef("--as-of, --keep-updates and --force go with plan")
			case step == "publish" && len(args) == 1:
				return run.publish(ctx, in)
			case (step == "read" || step == "part") && len(args) == 2:
				return run.task(ctx, step, args[1], in)
			}
			return usagef("the steps are plan [NAME...], read FILE, part PART and publish")
		},
	})
}

func (s steps) plan(cmd *cobra.Command, names []string) error {
	options, err := buildOptions(cmd, names)
	if err != nil {
		return err
	}
	s.app.configPath, err = filepath.Abs(s.app.configPath)
	if err != nil {
		return err
	}
	cfg, err := s.app.loadConfig()
	if err != nil {
		return err
	}
	plan, err := build.NewPlan(cmd.Context(), cfg, options)
	if err != nil {
		return err
	}
	return json.NewEncoder(s.app.out.stdout).Encode(plan)
}

func (s steps) task(ctx context.Context, step, argument string, in *bufio.Reader) error {
	number, err := strconv.Atoi(argument)
	if err != nil {
		return usagef("%s takes a number, not %q", step, argument)
	}
	var job build.Job
	line, err := in.ReadBytes('\n')
	if err == nil || errors.Is(err, io.EOF) {
		err = json.Unmarshal(line, &job)
	}
	if err != nil {
		return fmt.Errorf("the first line is not a job: %w", err)
	}
	var made *build.Made
	if step == "read" {
		err = job.Read(ctx, number, s.app.out.stdout)
	} else {
		made, err = job.Part(ctx, number, in)
		if err == nil {
			err = json.NewEncoder(s.app.out.stdout).Encode(made)
		}
	}
	if err != nil && job.Table != "" {
		return fmt.Errorf("table %s: %w", job.Table, err)
	}
	return err
}

func (s steps) publish(ctx context.Context, in io.Reader) error {
	cfg, err := s.app.loadConfig()
	if err != nil {
		return err
	}
	var plan build.Plan
	lines := json.NewDecoder(in)
	if err := lines.Decode(&plan); err != nil {
		return fmt.Errorf("the first line is not a plan: %w", err)
	}
	var made []build.Made
	for lines.More() {
		made = append(made, build.Made{})
		if err := lines.Decode(&made[len(made)-1]); err != nil {
			return fmt.Errorf("line %d does not describe a part: %w", len(made)+1, err)
		}
	}
	report, err := plan.Publish(ctx, cfg, made)
	if err != nil {
		return err
	}
	s.app.out.warn(report)
	return s.app.out.print(report, func(w io.Writer) { writeReport(w, report) })
}
