package node

import (
	"encoding/json"
	"time"

	"github.com/trawl/trawl/engine/internal/invariants"
	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/internal/wal"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/discovery"
	"github.com/trawl/trawl/internal/table"
)

// Status is the body of GET /v1/status.
type Status struct {
	Release string        `json:"release"` // empty until one serves
	Ready   bool          `json:"ready"`
	Unready []string      `json:"unready,omitempty"` // why not
	Loading string        `json:"loading,omitempty"`
	Failure *Failure      `json:"failure,omitempty"`
	Tables  []TableStatus `json:"tables"`
	Aliases table.Aliases `json:"aliases,omitempty"`
	DAGs    []string      `json:"dags"`
	IDs     int           `json:"ids"` // in the dictionary, dead ones too

	Swaps       int64 `json:"swaps"` // since the node started
	FailedLoads int64 `json:"failed_loads"`

	LoadTroubles []string `json:"load_troubles,omitempty"` // what holds up the release that is loading
	LogError     string   `json:"log_error,omitempty"`     // why the update log cannot be written
	PeerTroubles []string `json:"peer_troubles,omitempty"`

	Cluster *ClusterStatus `json:"cluster,omitempty"`
	Members []Member       `json:"members,omitempty"`
}

// ClusterStatus is a node's shard and name in its cluster, and its traffic with the others so far.
type ClusterStatus struct {
	Name     string   `json:"name"`
	Member   string   `json:"member"`
	Shard    int      `json:"shard"`
	Shards   int      `json:"shards"`
	Troubles []string `json:"troubles,omitempty"`

	Calls         int64 `json:"calls"` // to other shards, second tries included
	BytesSent     int64 `json:"bytes_sent"`
	BytesReceived int64 `json:"bytes_received"`
	SecondTries   int64 `json:"second_tries"`
	Served        int64 `json:"served"` // calls of other nodes
	Shed          int64 `json:"shed"`   // of those, and of requests
}

// Member is a node of the cluster. Those of another shard count are known only from ZooKeeper.
type Member struct {
	discovery.Member
	Unreachable bool  `json:"unreachable,omitempty"`
	Lag         int64 `json:"lag"` // messages, in all its streams
}

// TableStatus is one table as it serves now.
type TableStatus struct {
	Name        string        `json:"name"`
	Kind        table.Kind    `json:"kind"`
	Rows        int64         `json:"rows"`
	Entries     int64         `json:"entries"`
	Bytes       int64         `json:"bytes"`        // of its parts
	MemoryBytes int64         `json:"memory_bytes"` // beside them
	Built       time.Time     `json:"built"`
	AgeSeconds  int64         `json:"age_seconds"`
	Unfolded    int64         `json:"unfolded_updates"`
	DeadLetters int64         `json:"dead_letters"`
	Stream      *kafka.Status `json:"stream,omitempty"`
	Damaged     bool          `json:"damaged,omitempty"` // a file of its parts cannot be read
	Warnings    []string      `json:"warnings,omitempty"`

	// Since the table was loaded: how often each unknown column was ignored, and the patches that found no row.
	IgnoredColumns map[string]int64 `json:"ignored_columns,omitempty"`
	NotFound       int64            `json:"not_found"`
}

// Status tells what the node serves, and what is wrong. It never waits for a writer.
func (n *Node) Status() Status {
	s := Status{
		Tables: []TableStatus{}, DAGs: []string{}, PeerTroubles: n.external.peers.Troubles(),
		Failure: n.loader.failure.Load(), Swaps: n.loader.swaps.Load(), FailedLoads: n.loader.failedLoads.Load(),
		LogError: logError(n.log), LoadTroubles: n.loader.troubles(),
	}
	if loading := int(n.loader.loading.Load()); loading != 0 {
		s.Loading = releaseName(loading)
	}
	view, err := n.Pin()
	if err != nil {
		s.Unready = []string{err.Error()}
		return s
	}
	defer view.Unpin()
	s.Unready = view.release.unreadyReasons()
	s.Ready = len(s.Unready) == 0
	view.Describe(&s)
	return s
}

// Describe makes a status tell of the view's release, DAGs and tables.
func (v *View) Describe(s *Status) {
	manifest := v.release.manifest
	s.Release = v.Release()
	s.Aliases = manifest.Aliases
	s.IDs = v.ids.Len()
	s.DAGs = append([]string{}, dagNames(manifest)...)
	s.Tables = make([]TableStatus, len(v.release.tables))
	for i, t := range v.release.tables {
		s.Tables[i] = t.status(v.states[i].Stats(), manifest.Tables[t.name].Built)
	}
}

// StatusAt returns the status of the node that owns a data_dir, or nil if none does.
func StatusAt(dataDir string) (*Status, error) {
	text, err := wal.Unlocked(dataDir).DescribeOwner()
	if text == nil {
		return nil, err
	}
	s := new(Status)
	return s, json.Unmarshal(text, s)
}

func (t *liveTable) status(stats index.Stats, built time.Time) TableStatus {
	s := TableStatus{
		Name: t.name, Kind: t.entry.Schema.Kind, Rows: stats.Rows, Entries: stats.Entries,
		Bytes: stats.FileBytes, MemoryBytes: stats.WarmBytes + stats.OverlayBytes,
		Built: built, AgeSeconds: int64(time.Since(built).Seconds()),
		Unfolded: t.unfolded.Load(), DeadLetters: t.deadLetterCount.Load(), Warnings: t.warnings.all(),
		Damaged: t.damaged(),
	}
	s.IgnoredColumns, s.NotFound = t.misses.totals()
	if s.NotFound > 0 && t.entry.Envelope != "" {
		s.Warnings = append(s.Warnings, "some change events left out a column of a row that the table did not have, so "+
			"that value is missing: in PostgreSQL set REPLICA IDENTITY FULL, and then take a new snapshot of the database's table")
	}
	if t.reader != nil {
		s.Stream = new(t.reader.Status())
	}
	return s
}

// warnings holds the latest word on each subject.
type warnings struct {
	mu        invariants.Mutex
	bySubject map[string]string
}

// set reports whether the text is news. Empty text withdraws a warning.
func (w *warnings) set(subject, text string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bySubject == nil {
		w.bySubject = map[string]string{}
	}
	news := w.bySubject[subject] != text
	w.bySubject[subject] = text
	return news
}

func (w *warnings) has(subject string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.bySubject[subject] != ""
}

func (w *warnings) all() (texts []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, subject := range sortedKeys(w.bySubject) {
		if text := w.bySubject[subject]; text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
