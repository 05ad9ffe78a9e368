package server

import (
	"cmp"
	"net/http"

	"github.com/trawl/trawl/engine/internal/console"
)

func (s *Server) console(w http.ResponseWriter, req *http.Request) error {
	return console.Serve(w, req, cmp.Or(req.PathValue("file"), "index.html"))
}
