package table

// Part describes the file of one part. Manifests store it as JSON.
type Part struct {
	Number   int    `json:"number"`
	Path     string `json:"-"`
	Bytes    int64  `json:"bytes"`
	Checksum string `json:"sha256"`  // of the whole file, in hex
	Rows     int64  `json:"rows"`    // keys that have a row or a list
	Entries  int64  `json:"entries"` // of all lists; in the other kinds, Rows

	Words map[string]WordTotals `json:"words,omitempty"` // by inverted text field

	// Times, with those of the table's other parts, covers the times from which its rows and events expire, also of
	// those that are gone. It is nil if it has no ttl or counts, in a partition, and in a part of the first release.
	Times Times `json:"times,omitzero"`

	// Base, unless nil, is the file that has the sections which this one lacks. Only a checkpoint's part has one.
	Base *Part `json:"base,omitempty"`

	// In a table by date a part has its own file, and one for each partition. Partitions go by their first day.
	Partition string `json:"partition,omitempty"` // empty in the part's own file
	Newest    string `json:"newest,omitempty"`    // in the part's own file: the table's newest partition
	Digest    string `json:"digest,omitempty"`    // of the rows that a build wrote a partition from

	Earlier []Earlier `json:"earlier,omitempty"` // in the part's own file: what Newest was, for updates from a topic
}

// WordTotals is the size of a text field, as BM25 sees it.
type WordTotals struct {
	Rows   int64 `json:"rows"`   // rows that have words
	Length int64 `json:"length"` // their words, with repeats
}

// WordStats is what BM25 needs to know for one query. Shards' shares add up.
type WordStats struct {
	WordTotals
	WordRows []int64 // for each word of the query, the rows that hold it
}

// Origin is where a source row stands.
type Origin struct {
	File  string
	Line  int64
	Timed bool // its score was written as a time, so of repeated entries the latest wins
}
