// Package console holds the web console's files. Its sources are in web, and
// `make console` turns them into bundle, which is committed so that Go alone builds Trawl.
package console

import (
	"bytes"
	"embed"
	"fmt"
	"net/http"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/trawl/trawl/internal/base/fault"
)

//go:embed bundle
var bundle embed.FS

// policy lets the page load only its own files and call only its own node. With no
// trusted types allowed, the browser also refuses to turn any string into HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Serve answers with one of the console's files. If it returns an error it has written nothing.
func Serve(w http.ResponseWriter, req *http.Request, name string) error {
	content, err := bundle.ReadFile("bundle/" + name)
	if err != nil {
		return fault.New(fault.NotFound, "the console has no file %.200q", name)
	}
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, xxhash.Sum64(content)))
	http.ServeContent(w, req, name, time.Time{}, bytes.NewReader(content))
	return nil
}
