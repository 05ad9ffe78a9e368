// Package dataset makes the file that a ranker is trained on: a row for each candidate of a page, with its
// features and a label. The pages come from the served log (served.go), labelled by later events (join.go),
// or from a replay of a holdout (holdout.go). parquet.go writes them.
package dataset

import (
	"time"

	"github.com/trawl/trawl/internal/base/value"
)

// featurePrefix starts the names of features, in a response and in the file.
const featurePrefix = "features."

// Report is what a dataset holds.
type Report struct {
	Out       string   `json:"out"`
	Requests  int      `json:"requests"`
	Rows      int      `json:"rows"`
	Positives int      `json:"positives"` // rows with a label above 0
	Features  []string `json:"features"`

	// The requests that were left out.
	Degraded int `json:"degraded"`
	NoUser   int `json:"no_user"`
	Repeated int `json:"repeated"`
	CutShort int `json:"cut_short"` // lines that a node was still writing

	Open int `json:"open"` // requests whose window ends after the last event

	Warning string `json:"warning,omitempty"` // the first that a held-out user's page came with

	// What the served log has lost, of any DAG. See losses.go.
	Missing  int64      `json:"missing"`
	Unclosed []Unclosed `json:"unclosed,omitempty"`
}

// Unclosed is a run of a node that is still going on or was killed, so that its last lines may be missing.
type Unclosed struct {
	Writer string    `json:"writer"`
	Newest time.Time `json:"newest"` // of its requests
}

// page is one request's candidates.
type page struct {
	time                            time.Time
	traceID, user, release, variant string
	rows                            []row
}

type row struct {
	item         string
	position     int64
	score, label float64
	features     map[string]value.Value
}
