package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
)

// resolveAlias returns the table that an alias of the config stands for in the release, which the config
// may be ahead of. It returns any other name as it is.
func resolveAlias(ctx context.Context, cfg *config.Config, f targetFlags, name string) (string, error) {
	if _, isAlias := cfg.Aliases[name]; !isAlias {
		return name, nil
	}
	aliases, err := publishedAliases(ctx, cfg, f)
	if err == nil && aliases[name] == "" {
		err = fault.New(fault.NotFound, "the release has no alias %s yet; trawl build aliases publishes it", name)
	}
	return aliases[name], err
}

func publishedAliases(ctx context.Context, cfg *config.Config, f targetFlags) (table.Aliases, error) {
	if f.server != "" {
		return f.serversAliases(ctx)
	}
	s, err := store.Open(ctx, cfg.Store, cmp.Or(f.dataDir, cfg.DataDir))
	if err != nil {
		return nil, err
	}
	defer s.Close()
	release, err := s.Current(ctx)
	if err != nil {
		return nil, err
	}
	return release.Aliases, nil
}

func (f targetFlags) serversAliases(ctx context.Context) (table.Aliases, error) {
	server, err := f.remote()
	if err != nil {
		return nil, err
	}
	text, err := server.fetch(ctx, http.MethodGet, "/v1/tables", nil)
	if err != nil {
		return nil, err
	}
	var answer struct{ Aliases table.Aliases }
	err = json.Unmarshal(text, &answer)
	return answer.Aliases, err
}
