package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

func init() { register(queryCommand) }

type queryFlags struct {
	targetFlags
	debug  debugFlags
	dag    string
	params []string

	variant string

	planOnly bool
}

func queryCommand(a *app) *cobra.Command {
	var flags queryFlags
	command := &cobra.Command{
		Use:   "query [FILE|-]",
		Short: "Run a request",
		Long: `Query runs a stored DAG, or the request or bare DAG in a file (- is standard input). Without
--server it loads the current release in its own process, with every update acknowledged so
far, whether or not a node is serving.

A -p value is read as the parameter's type. If it has none, the value is JSON if it parses
as that, and otherwise text.`,
		Example: "  trawl query --dag feed -p user=17850 -p k=10\n" +
			"  trawl query --dag feed -p user=17850 --why 85123A\n" +
			"  trawl query request.json --server http://127.0.0.1:7700",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := flags.request(args, cmd.InOrStdin())
			if err != nil {
				return err
			}
			return a.query(cmd.Context(), flags, request)
		},
	}
	command.Flags().StringVar(&flags.dag, "dag", "", "the `NAME` of a stored DAG or an experiment")
	command.Flags().StringVar(&flags.variant, "variant", "", "force the experiment's variant of this `NAME`")
	command.Flags().StringArrayVarP(&flags.params, "param", "p", nil, "a parameter, as `NAME=VALUE`; may be repeated")
	flags.debug.addTo(command)
	command.Flags().BoolVar(&flags.planOnly, "explain", false,
		"print the expanded plan and where each node would run, and run nothing")
	flags.addTo(command)
	return command
}

// requestKeys is a request whose values are still JSON.
type requestKeys map[string]json.RawMessage

func (f queryFlags) request(args []string, stdin io.Reader) (requestKeys, error) {
	for _, param := range f.params {
		if !strings.Contains(param, "=") {
			return nil, usagef("-p needs NAME=VALUE, not %q", param)
		}
	}
	request := requestKeys{}
	if len(args) > 0 {
		if err := request.read(args[0], stdin); err != nil {
			return nil, fmt.Errorf("%s: %w", args[0], err)
		}
	} else if f.dag == "" {
		return nil, usagef("give --dag NAME, or a FILE with a request")
	}
	if f.dag != "" {
		request["dag"] = value.OfString(f.dag).AppendJSON(nil)
	}
	if f.variant != "" {
		request["variant"] = value.OfString(f.variant).AppendJSON(nil)
	}
	if f.planOnly {
		request["explain"] = json.RawMessage("true")
	}
	return request, nil
}

func (r requestKeys) read(path string, stdin io.Reader) error {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		stdin = file
	}
	text, err := io.ReadAll(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	if err := query.DecodeJSON(text, &r); err != nil {
		return err
	}
	if r["nodes"] != nil && r["dag"] == nil {
		clear(r)
		r["dag"] = text
	}
	return nil
}

func (a *app) query(ctx context.Context, flags queryFlags, request requestKeys) error {
	tables, err := a.openTarget(ctx, flags.targetFlags, "", node.Reading)
	if err != nil {
		return err
	}
	defer tables.Close()
	if len(flags.params) > 0 {
		if err := request.addParams(ctx, tables, flags.params); err != nil {
			return err
		}
	}
	flags.debug.ask(request)
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	answer, err := tables.query(ctx, body)
	if err != nil {
		return errors.Join(err, a.out.printFailure(err))
	}
	if string(request["explain"]) == "true" {
		return a.out.printPlan(answer)
	}
	return a.out.printExplained(answer)
}

func (r requestKeys) addParams(ctx context.Context, tables target, given []string) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	request, err := query.ParseRequest(body)
	if err == nil && request.Name != "" {
		request.DAG, err = tables.dag(ctx, request.Name)
	}
	if err != nil {
		return err
	}
	declared, err := query.ParamsOf(request.DAG)
	if err != nil {
		return err
	}
	params := map[string]any{}
	maps.Copy(params, request.Params)
	for _, param := range given {
		name, text, _ := strings.Cut(param, "=")
		typ := value.Null
		if i := slices.IndexFunc(declared, func(p query.Param) bool { return p.Name == name }); i >= 0 {
			typ = declared[i].Type
		}
		params[name] = paramValue(text, typ)
	}
	r["params"], err = json.Marshal(params)
	return err
}

// paramValue keeps text that is wanted as text exactly, though it may look like a number.
func paramValue(text string, typ value.Type) any {
	isText := typ == value.String || (typ == value.Strings && !strings.HasPrefix(text, "["))
	if isText || !json.Valid([]byte(text)) {
		return text
	}
	return json.RawMessage(text)
}
