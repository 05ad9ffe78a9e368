package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/tools/internal/demo"
)

func init() { register(demoCommand) }

func demoCommand(a *app) *cobra.Command {
	var dir string
	var flags serveFlags
	command := &cobra.Command{
		Use:   "demo",
		Short: "Make up a small shop, recommend from it, and serve it",
		Long: `Demo generates a synthetic shop, derives and builds a recommender from its purchases,
prints one customer's history and recommendations, shows what a purchase and a burst of them
change, and serves until it is interrupted.

Without --dir it works in a temporary folder, which it removes. DIR must be new, empty or
an earlier demo's; there it keeps the catalogue, log, config and DAGs as you edited them.`,
		Example: "  trawl demo\n  trawl demo --dir shop --http 127.0.0.1:8080",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if _, _, err := net.SplitHostPort(flags.http); err != nil {
				return usagef("%q is not HOST:PORT", flags.http)
			}
			if dir == "" {
				dir, err = os.MkdirTemp("", "trawl-demo-")
				if err != nil {
					return err
				}
				defer os.RemoveAll(dir)
			}
			return a.demo(cmd.Context(), dir, flags)
		},
	}
	command.Flags().StringVar(&dir, "dir", "", "the `DIR` to keep the shop in")
	command.Flags().StringVar(&flags.http, "http", "127.0.0.1:7700", "the `ADDR` for HTTP")
	command.Flags().StringVar(&flags.rpc, "rpc", "", "serve RPC too, at this `ADDR`")
	return command
}

func (a *app) demo(ctx context.Context, dir string, flags serveFlags) error {
	shop, err := demo.Prepare(ctx, dir)
	if err != nil {
		return err
	}
	a.out.note("This shop is synthetic: %d made-up purchases of %d products by %d customers, in %s",
		shop.Events, shop.Items, shop.Users, dir)
	a.configPath = filepath.Join(dir, "trawl.yaml")
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	if _, err := a.build(ctx, cfg, build.Options{}); err != nil {
		return err
	}
	request := fmt.Sprintf(`{"dag": "feed", "params": {"user": %q, "k": 10}}`, shop.ExampleUser)
	if err := a.showCustomer(ctx, shop.ExampleUser, request); err != nil {
		return err
	}
	flags.listening = func(url string) {
		a.out.note("\nServing until Ctrl-C. The console is at %[1]s\nIn another terminal, try:\n"+
			"  curl %[1]s/v1/query -H 'Content-Type: application/json' -d %s\n"+
			"Then send a purchase, and ask again:\n  curl %[1]s/v1/events/%[3]s -H 'Content-Type: application/x-ndjson' -d %[4]s",
			url, shellquote.Join(request), demoStream, shellquote.Join(string(demoPurchase(shop.ExampleUser, "1001"))))
	}
	return serve(ctx, cfg, flags, a.out.stderr)
}

const demoHistory = `{"params": {"user": {}}, "fields": ["items.title", "items.category", "items.price"],
	"nodes": [{"id": "page", "op": "list", "table": "history", "key": "$user"}]}`

// showCustomer writes tables even to a pipe, unless --json is given: the demo is for people.
func (a *app) showCustomer(ctx context.Context, user, feedRequest string) error {
	feed, err := query.ParseRequest([]byte(feedRequest))
	if err != nil {
		return err
	}
	n, err := a.openOneShot(ctx, "", "", node.Writing)
	if err != nil {
		return err
	}
	defer n.Close()
	var history, page json.RawMessage
	history, err = n.AppendAnswer(ctx, nil, &query.Request{DAG: demoHistory, Params: map[string]any{"user": user}})
	if err != nil {
		return err
	}
	page, err = n.AppendAnswer(ctx, nil, feed)
	if err != nil {
		return err
	}
	if a.out.json {
		return a.out.print(map[string]any{"user": user, "history": history, "feed": page}, nil)
	}
	if err := writeProducts(a.out.stdout, "Customer "+safe(user)+" has bought:", history); err != nil {
		return err
	}
	if err := writeProducts(a.out.stdout, "Trawl recommends:", page); err != nil || n.Config.Events[demoStream] == nil {
		return err
	}
	return a.showEvents(ctx, n, user, page)
}

type product struct {
	ID     string
	Fields map[string]json.RawMessage
}

func productsOf(response []byte) ([]product, error) {
	var answer struct{ Results struct{ Page []product } }
	err := json.Unmarshal(response, &answer)
	return answer.Results.Page, err
}

func writeProducts(w io.Writer, heading string, response []byte) error {
	products, err := productsOf(response)
	if err != nil {
		return err
	}
	var g grid
	for _, c := range products {
		g.add("", c.ID, fieldCell(c.Fields["items.title"]), fieldCell(c.Fields["items.category"]),
			fieldCell(c.Fields["items.price"]))
	}
	fmt.Fprintf(w, "\n%s\n", heading)
	g.write(w)
	return nil
}
