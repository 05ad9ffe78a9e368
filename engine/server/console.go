package server

import (
	"cmp"
	"net/http"

	"github.com/trawl/trawl/engine/internal/console"
)

func (a *api) console(w http.ResponseWriter, req *http.Request) error {
	return console.Serve(w, req, cmp.Or(req.PathValue("file"), "index.html"))
}
