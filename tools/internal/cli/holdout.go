package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/tools/internal/eval"
)

// holdoutFlags are those of the commands that run a DAG for each user of a holdout.
type holdoutFlags struct {
	eval.Options
	holdout, dataDir string
	params           []string
	reading          source.Options
}

func (f *holdoutFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.holdout, "holdout", "", "a `FILE` with the columns user, item and perhaps time")
	flags.StringArrayVarP(&f.params, "param", "p", nil, "another parameter, as `NAME=VALUE`; may be repeated")
	flags.TimeVar(&f.Now, "now", time.Time{}, []string{time.RFC3339, time.DateOnly},
		"the `TIME` that now() returns (default: the holdout's earliest)")
	flags.StringVar(&f.History, "history", "", "the kvv `TABLE` of what users have had (default: history)")
	flags.BoolVar(&f.Repeats, "repeats", false, "count held-out items that the user has had before too")
	addTimeFlags(command, &f.reading)
	addReadingFlags(command, &f.reading)
	dataDirFlag(command, &f.dataDir)
}

func (f holdoutFlags) validate() error {
	if f.K < 1 {
		return fmt.Errorf("-k must be at least 1, not %d", f.K)
	}
	for _, param := range f.params {
		if !strings.Contains(param, "=") || strings.HasPrefix(param, "user=") {
			return fmt.Errorf("-p needs NAME=VALUE for a parameter other than user, not %q", param)
		}
	}
	return f.reading.Validate()
}

func (a *app) readHoldout(ctx context.Context, f holdoutFlags, n *node.Node) (eval.Holdout, error) {
	files, err := source.List(".", f.holdout)
	if err != nil {
		return eval.Holdout{}, err
	}
	in := source.Input{Files: files, Options: f.reading, Limits: n.Config.Limits}
	holdout, read, err := eval.ReadHoldout(ctx, in, f.Now.IsZero())
	if err != nil {
		return holdout, withReadingFlag(err)
	}
	if read.Bad > 0 {
		a.out.note("warning: skipped %d of the rows, the first at %s", read.Bad, read.FirstBad[0])
	}
	for _, warning := range read.Warnings {
		a.out.note("warning: %s", warning)
	}
	return holdout, nil
}

// options fills in what depends on the release. Without everyParam, the DAG gets only the -p that it declares.
func (f holdoutFlags) options(n *node.Node, dag string, everyParam bool) (eval.Options, error) {
	o := f.Options
	o.DAG = dag
	o.Timeout = query.Milliseconds(float64(n.Config.Limits.TimeoutMS))
	text, err := n.DAG(dag)
	if err != nil {
		return o, err
	}
	declared, err := query.ParamsOf(text)
	if err != nil {
		return o, err
	}
	find := func(name string) (query.Param, bool) {
		if i := slices.IndexFunc(declared, func(p query.Param) bool { return p.Name == name }); i >= 0 {
			return declared[i], true
		}
		return query.Param{}, false
	}
	o.Params = map[string]any{}
	if _, ok := find("k"); ok {
		o.Params["k"] = f.K
	}
	for _, param := range f.params {
		name, text, _ := strings.Cut(param, "=")
		declaration, ok := find(name)
		if !ok && !everyParam {
			continue
		}
		given := paramValue(text, declaration.Type)
		if _, isText := given.(string); !isText {
			if err := query.DecodeJSON([]byte(text), &given); err != nil {
				return o, err
			}
		}
		o.Params[name] = given
	}
	history, err := chooseTable(n.Status().Tables, "--history", f.History, []string{"history"}, table.KVV)
	o.History = history.Name
	return o, err
}
