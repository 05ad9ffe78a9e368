package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query/requestlog"
	"github.com/trawl/trawl/tools/internal/load"
)

func init() { register(benchCommand) }

func benchCommand(a *app) *cobra.Command {
	var flags targetFlags
	var plan load.Plan
	var rpc string
	var secure bool
	command := &cobra.Command{
		Use:   "bench FILE",
		Short: "Put a node under load, and report percentiles",
		Long: `Bench sends a node the requests of a JSON Lines file, each line a body for POST /v1/query, in
order and round and round. They start at random times, at the given mean rate, whether or not
earlier ones have been answered. A latency counts from when its request was due, so queueing
is part of it. The percentiles are of the answered requests, and failures are counted by kind.

The first request is tried once beforehand. The exit status is 1 if that fails, if none is
answered, or if one is refused as wrong; being shed or late is a result, not an error.
An interrupted run reports what it has.`,
		Example: `  echo '{"dag": "feed", "params": {"user": 17850}}' > requests.jsonl
  trawl bench requests.jsonl --rate 500 --duration 30s`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := plan.Check(); err != nil {
				return usageError{err}
			}
			if rpc != "" {
				sender, err := dialRPC(rpc, secure)
				if err != nil {
					return err
				}
				defer sender.pool.Close()
				return a.bench(cmd.Context(), sender.prepare, args[0], plan)
			}
			if secure {
				return usagef("--tls goes with --rpc; for HTTP, give --server an https URL")
			}
			server, err := flags.remote()
			if err != nil {
				return err
			}
			return a.bench(cmd.Context(), overHTTP(server, plan.InFlight), args[0], plan)
		},
	}
	command.Flags().StringVar(&flags.server, "server", "http://127.0.0.1:7700",
		"the `URL` of the node, with the token in TRAWL_ADMIN_TOKEN or TRAWL_QUERY_TOKEN")
	command.Flags().StringVar(&rpc, "rpc", "", "use RPC instead, spread over these `ADDRESSES`: HOST:PORT, with commas between")
	command.Flags().BoolVar(&secure, "tls", false, "the nodes of --rpc serve with TLS")
	command.MarkFlagsMutuallyExclusive("server", "rpc")
	command.Flags().Float64Var(&plan.Rate, "rate", 100, "send `N` requests a second")
	command.Flags().DurationVar(&plan.Duration, "duration", 10*time.Second, "for this `TIME`")
	command.Flags().DurationVar(&plan.Timeout, "timeout", 2*time.Second,
		"give up on a request this `TIME` after it was due")
	command.Flags().IntVar(&plan.InFlight, "in-flight", 1000,
		"count a request as unsent if it is due while `N` are under way")
	return command
}

type benchReport struct {
	Requests  int            `json:"requests"`
	Answered  int            `json:"answered"`
	Failed    map[string]int `json:"failed"` // by error code, or unsent
	Seconds   float64        `json:"seconds"`
	PerSecond float64        `json:"answered_per_second"`
	Latency   *percentiles   `json:"latency_ms"`  // nil if none was answered
	Lateness  *percentiles   `json:"lateness_ms"` // of the starts: bench's own share of the latency
}

type percentiles struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99.9"`
	Max  float64 `json:"max"`
}

func percentilesOf(h *load.Histogram) *percentiles {
	if h.Count() == 0 {
		return nil
	}
	return &percentiles{
		h.Milliseconds(50), h.Milliseconds(90), h.Milliseconds(99), h.Milliseconds(99.9), h.Milliseconds(100),
	}
}

// prepare makes the call that sends a request, given as a body for POST /v1/query.
type prepare func(body []byte) (func(context.Context) error, error)

func overHTTP(server remoteTarget, connections int) prepare {
	// By default all but two connections would be closed after each request.
	transport := http.DefaultTransport.(*http.Transport)
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = connections, connections
	return func(body []byte) (func(context.Context) error, error) {
		return func(ctx context.Context) error {
			return server.call(ctx, http.MethodPost, "/v1/query", body, io.Discard)
		}, nil
	}
}

func (a *app) bench(ctx context.Context, sender prepare, path string, plan load.Plan) error {
	call, err := benchCalls(sender, path)
	if err != nil {
		return err
	}
	trial, cancel := context.WithTimeout(ctx, max(plan.Timeout, 10*time.Second))
	defer cancel()
	if err := call(trial, 0); err != nil {
		return err
	}

	report, bars := benchReport{Failed: map[string]int{}}, a.out.progress()
	var refusal error
	plan.Observe = func(_ time.Time, _ time.Duration, err error) {
		report.Requests++
		bars.show("sending", int64(report.Requests), int64(plan.Calls()))
		if err != nil {
			kind, wrong := failureKind(err)
			report.Failed[kind]++
			if wrong {
				refusal = cmp.Or(refusal, err)
			}
		}
	}
	r, err := load.Open(ctx, plan, call)
	bars.clear()
	if err != nil {
		return err
	}
	report.Answered = r.Answered
	report.Seconds = r.Elapsed.Seconds()
	report.PerSecond = r.Rate()
	report.Latency, report.Lateness = percentilesOf(r.Latency), percentilesOf(r.Lateness)
	err = cmp.Or(a.out.print(report, report.write), refusal, ctx.Err())
	if err == nil && r.Answered == 0 {
		return r.Err()
	}
	return err
}

func benchCalls(sender prepare, path string) (load.Call, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := requestlog.Read(file, limits.Default().RequestBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	calls := make([]func(context.Context) error, len(lines))
	for i, line := range lines {
		if calls[i], err = sender(line.Text); err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", path, line.Number, err)
		}
	}
	return func(ctx context.Context, n int) error {
		i := n % len(lines)
		if err := calls[i](ctx); err != nil {
			return fmt.Errorf("%s: line %d: %w", path, lines[i].Number, err)
		}
		return nil
	}, nil
}

// failureKind also tells whether the request was to blame, rather than the load.
func failureKind(err error) (kind string, wrong bool) {
	answer, answered := errors.AsType[*fault.Error](err)
	switch {
	case answered:
		return string(answer.Code), slices.Contains(
			[]fault.Code{fault.BadRequest, fault.Unauthorized, fault.NotFound, fault.TooLarge}, answer.Code)
	case errors.Is(err, load.ErrUnsent):
		return "unsent", false
	case errors.Is(err, context.DeadlineExceeded):
		return string(fault.Timeout), false
	}
	return string(fault.Unavailable), false
}

func (r benchReport) write(w io.Writer) {
	fmt.Fprintf(w, "%d of %d requests were answered in %.1f s: %.0f a second.\n",
		r.Answered, r.Requests, r.Seconds, r.PerSecond)
	for _, kind := range slices.Sorted(maps.Keys(r.Failed)) {
		fmt.Fprintf(w, "Failed as %s: %d.\n", safe(kind), r.Failed[kind])
	}
	if r.Latency == nil {
		return
	}
	var g grid
	add := func(name string, p *percentiles) { g.add(name, p.P50, p.P90, p.P99, p.P999, p.Max) }
	g.add("ms", "p50", "p90", "p99", "p99.9", "max")
	add("latency", r.Latency)
	add("of which in starting late", r.Lateness)
	fmt.Fprintln(w)
	g.write(w)
}
