package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/table"
)

// target is the tables that a command works on: in this process, or on a server.
type target interface {
	dag(ctx context.Context, name string) (string, error)
	query(ctx context.Context, request []byte) ([]byte, error)
	Apply(ctx context.Context, name string, batch []byte) (table.Applied, error)
	SendEvents(ctx context.Context, stream string, batch []byte) (table.Applied, error)
	Export(ctx context.Context, table string, w io.Writer) error
	Close() error
}

type targetFlags struct{ server, dataDir string }

func (f *targetFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.server, "server", "",
		"the `URL` of a node to ask, with the token in TRAWL_ADMIN_TOKEN or TRAWL_QUERY_TOKEN")
	dataDirFlag(command, &f.dataDir)
}

// openTarget loads, unless there is a server, the one table named or else all.
func (a *app) openTarget(ctx context.Context, f targetFlags, only string, purpose node.Purpose) (target, error) {
	if f.server != "" {
		return f.remote()
	}
	n, err := a.openOneShot(ctx, f.dataDir, only, purpose)
	return localTarget{n}, err
}

// openOneShot loads the current release, with its updates, whether or not a node serves it.
func (a *app) openOneShot(ctx context.Context, dataDir, only string, purpose node.Purpose) (*node.Node, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	cfg.DataDir = cmp.Or(dataDir, cfg.DataDir)
	options := a.oneShotOptions(cfg)
	options.Only = only
	options.Purpose = purpose
	options.NamedDataDir = dataDir != ""
	return node.Open(ctx, options)
}

func (a *app) oneShotOptions(cfg *config.Config) node.Options {
	logger := slog.New(slog.NewTextHandler(a.out.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return node.Options{Config: cfg, Role: node.OneShot, OnDisk: cfg.Cluster != nil, Logger: logger}
}

type localTarget struct{ *node.Node }

func (l localTarget) dag(_ context.Context, name string) (string, error) { return l.DAG(name) }

func (l localTarget) query(ctx context.Context, request []byte) ([]byte, error) {
	parsed, err := query.ParseRequest(request)
	if err != nil {
		return nil, err
	}
	return l.AppendAnswer(ctx, nil, parsed)
}

// remoteTarget is a node's URL.
type remoteTarget string

func (f targetFlags) remote() (remoteTarget, error) {
	if f.dataDir != "" {
		return "", usagef("--data-dir does not go with --server")
	}
	address := f.server
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", usagef("--server needs a URL such as http://127.0.0.1:7700")
	}
	return remoteTarget(strings.TrimRight(address, "/")), nil
}

// call copies the body of a successful response to w.
func (r remoteTarget) call(ctx context.Context, method, path string, body []byte, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, method, string(r)+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if tokens := auth.FromEnvironment(); tokens != (auth.Tokens{}) {
		request.Header.Set("Authorization", "Bearer "+cmp.Or(tokens.Admin, tokens.Query))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		var refusal query.Failure
		if json.NewDecoder(io.LimitReader(response.Body, 64<<20)).Decode(&refusal) != nil || refusal.Error == nil {
			return fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
		}
		if refusal.Trace != nil {
			return &query.TracedError{Err: refusal.Error, Trace: refusal.Trace}
		}
		return refusal.Error
	}
	if _, err := io.Copy(w, response.Body); err != nil {
		return fmt.Errorf("the answer of %s is incomplete: %w", request.URL.Redacted(), err)
	}
	return nil
}

func (r remoteTarget) fetch(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	var answer bytes.Buffer
	err := r.call(ctx, method, path, body, &answer)
	return answer.Bytes(), err
}

func (r remoteTarget) dag(ctx context.Context, name string) (string, error) {
	text, err := r.fetch(ctx, http.MethodGet, "/v1/dags/"+url.PathEscape(name), nil)
	return string(text), err
}

func (r remoteTarget) query(ctx context.Context, request []byte) ([]byte, error) {
	return r.fetch(ctx, http.MethodPost, "/v1/query", request)
}

func (r remoteTarget) Apply(ctx context.Context, name string, batch []byte) (table.Applied, error) {
	return r.post(ctx, "/v1/tables/"+url.PathEscape(name)+"/updates", batch)
}

func (r remoteTarget) SendEvents(ctx context.Context, stream string, batch []byte) (table.Applied, error) {
	return r.post(ctx, "/v1/events/"+url.PathEscape(stream), batch)
}

func (r remoteTarget) post(ctx context.Context, path string, batch []byte) (applied table.Applied, err error) {
	text, err := r.fetch(ctx, http.MethodPost, path, batch)
	if err == nil {
		err = json.Unmarshal(text, &applied)
	}
	return applied, err
}

func (r remoteTarget) Export(ctx context.Context, table string, w io.Writer) error {
	return r.call(ctx, http.MethodGet, "/v1/tables/"+url.PathEscape(table)+"/rows", nil, w)
}

func (remoteTarget) Close() error { return nil }
