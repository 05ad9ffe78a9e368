package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
)

func init() { register(statusCommand) }

func statusCommand(a *app) *cobra.Command {
	var flags targetFlags
	command := &cobra.Command{
		Use:   "status",
		Short: "Show the release, its tables, the members, and what is wrong",
		Long: `Status asks the node that is using data_dir, or the one at --server. If none is running, it
loads the current release with its updates, and shows what a node would serve.`,
		Example: "  trawl status\n  trawl status --server http://127.0.0.1:7700",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.server != "" {
				return a.remoteStatus(cmd.Context(), flags)
			}
			status, err := a.localStatus(cmd.Context(), flags.dataDir)
			if err != nil {
				return err
			}
			return a.out.print(status, func(w io.Writer) { showStatus(w, status) })
		},
	}
	flags.addTo(command)
	return command
}

func (a *app) remoteStatus(ctx context.Context, flags targetFlags) error {
	remote, err := flags.remote()
	if err != nil {
		return err
	}
	text, err := remote.fetch(ctx, http.MethodGet, "/v1/status", nil)
	if err != nil {
		return err
	}
	status := new(node.Status)
	if err := json.Unmarshal(text, status); err != nil {
		return fmt.Errorf("the answer is not that of a trawl node: %w", err)
	}
	return a.out.print(json.RawMessage(text), func(w io.Writer) { showStatus(w, status) })
}

func (a *app) localStatus(ctx context.Context, dataDir string) (*node.Status, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	if status, err := node.StatusAt(cmp.Or(dataDir, cfg.DataDir)); status != nil || err != nil {
		return status, err
	}
	n, err := a.openOneShot(ctx, dataDir, "", node.Reading)
	if err != nil {
		return nil, err
	}
	defer n.Close()
	a.out.note("No node is running on %s. This is what one would serve.", n.Config.DataDir)
	status := n.Status()
	status.Ready = false
	return &status, nil
}

func showCluster(w io.Writer, s *node.Status) {
	fmt.Fprintf(w, "cluster %s, seen from %s, whose tables follow\n", safe(s.Cluster.Name), safe(s.Cluster.Member))
	var g grid
	g.add("member", "shard", "zone", "rpc", "state", "release", "holds", "lag")
	for _, m := range s.Members {
		state := cmp.Or(m.Away, "not ready")
		if m.Unreachable {
			state = "unreachable"
		} else if m.Ready {
			state = "ready"
		}
		g.add(m.Name, fmt.Sprintf("%d of %d",
			m.Shard, m.Shards), m.Zone, m.RPC, state, m.Release, strings.Join(m.Releases, " "), m.Lag)
	}
	g.write(w)
	for _, trouble := range s.Cluster.Troubles {
		fmt.Fprintln(w, safe(trouble))
	}
	fmt.Fprintln(w)
}

func showStatus(w io.Writer, s *node.Status) {
	fmt.Fprintln(w, "release", safe(cmp.Or(s.Release, "none")))
	if s.Loading != "" {
		fmt.Fprintln(w, "loading release", safe(s.Loading))
	}
	if s.Failure != nil {
		fmt.Fprintln(w, safe(s.Failure.Error))
	}
	if s.Release != "" { // until then, the lines above say why
		for _, reason := range s.Unready {
			fmt.Fprintln(w, "not ready:", safe(reason))
		}
	}
	if s.LogError != "" {
		fmt.Fprintln(w, "updates fail:", safe(s.LogError))
	}
	if s.Cluster != nil {
		showCluster(w, s)
	}
	for _, trouble := range s.PeerTroubles {
		fmt.Fprintln(w, safe(trouble))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Aliases)) {
		fmt.Fprintln(w, "alias", safe(name), "is", safe(s.Aliases[name]))
	}
	if len(s.Tables) == 0 {
		return
	}
	var g grid
	g.add("table", "kind", "rows", "entries", "size", "age", "unfolded", "dead letters", "stream")
	for _, t := range s.Tables {
		stream := ""
		if t.Stream != nil {
			stream = fmt.Sprintf("%s, lag %d", t.Stream.Topic, t.Stream.Lag)
		}
		g.add(t.Name, t.Kind, t.Rows, t.Entries, byteSize(t.Bytes), time.Duration(t.AgeSeconds)*time.Second,
			t.Unfolded, t.DeadLetters, stream)
	}
	g.write(w)
	for _, t := range s.Tables {
		troubles := t.Warnings
		if t.Stream != nil {
			troubles = append(append(troubles, t.Stream.Gaps...), t.Stream.Error)
		}
		for _, trouble := range troubles {
			if trouble != "" {
				fmt.Fprintf(w, "%s: %s\n", safe(t.Name), safe(trouble))
			}
		}
	}
}
