// Package index holds Trawl's tables: it builds their parts, serves them where they are mapped, lays updates over
// them, and folds those into new parts. It knows nothing of DAGs, releases or the network.
//
// Not a stable API: it may change in any release. Programs use packages engine and sdk.
//
// # A table's life
//
// A table is hash-partitioned into parts, each one immutable file (docs/format.md).
//
//   - A [Builder] sorts rows by part and key (build.go), settles repeated keys (duplicates.go) and writes the parts
//     side by side (output.go).
//   - [Open] maps some parts (files.go), gives the ids of a memory table their handles (warm.go,
//     warmlists.go, slotindex.go) and returns a [Snapshot] (snapshot.go).
//   - [Snapshot.Apply] returns a new snapshot that shares the parts and has a larger overlay of updates (apply.go,
//     prefetch.go, draft.go, change.go, tombstones.go; for lists listeditor.go, entries.go, list.go, flatlist.go,
//     longlist.go, level.go). The old one stays as it was, so readers take no locks. Both pass over expired rows
//     (ttl.go, expiring.go), and it notes their times, by which it knows what a past now may miss (dropped.go).
//   - [Snapshot.Fold] is compaction: it reads parts and overlay in key order (iterator.go) and writes new parts
//     (fold.go). Where only some fields have changed, it copies the rest (revise.go), and of lists it copies
//     the entries that stay (splice.go).
//     [Snapshot.Rebase] then gives the new parts the rows that have changed meanwhile (rebase.go).
//
// A kv table by date has several files for each part, one for each partition (partition.go, partition_build.go,
// partition_fold.go).
//
// # Slots
//
// Inside the package a key is known by its slot (slots.go). The rows of the opened parts take the first slots, part
// after part, each part starting at a multiple of 64 so that one bitset covers them all; keys that updates add take
// the slots after those (added.go). A slot keeps its key for as long as the parts are open, and the overlay maps slots to what
// has become of them (row.go). A row whose vector or text an update has changed is unindexed until the next fold:
// searches skip it in its part's index. They score a text directly, and find a vector in a segment that is appended to
// the index in memory (vector.Appended).
//
// # Kinds
//
// What differs between kinds of table is behind the interfaces kind (kind.go) and part.Layout; see
// docs/adding-a-table-kind.md. Each kind has a concrete reader, which answers an interface of package table:
//
//   - kv (kind_kv.go) fetches fields (fetch.go, patchcolumn.go), filters (filter.go, matcher.go), searches (search.go,
//     search_text.go, wordstats.go, topk.go) and counts (search_count.go).
//   - kvv (kind_kvv.go) fetches lists (lists.go).
//   - dense (kind_dense.go) finds nearest neighbours (nearest.go) that pass a filter (nearest_filter.go), whose
//     conditions on kv tables become one bitset (allow.go).
//
// # Counts
//
// In a kv or kvv table with counts, rows and updates are events. A row holds each count's state in fields of its own
// (counts.go), into which builds and updates merge events (counts_write.go) and which folds trim (counts_forget.go).
// In the overlay, a row that has had few events holds those instead (counts_pending.go), and they are merged when it
// is read (counts_merge.go). Readers turn a state into its value at the request's time (counts_read.go), and find the
// best keys (counts_best.go) by a tree of upper bounds (counts_ranks.go).
//
// # Sub-folders
//
// Package vector is the nearest-neighbour index and exact scoring. The rest is under internal:
//
//	part       writes and reads one part
//	partfile   a part's container: named sections with checksums
//	column     the encodings of keys, values and fields
//	invert     the inverted index of a field
//	words      the tokenizer and its languages, and the BM25 index of a text field
//	blob       the flat arrays of invert and words
//	terms      numbers their strings during a build
//	sorter     the external sort of a build
//	spool      holds a section until its part is written
//	count      the arithmetic of windows and half-lives
//	trie       the persistent map of the overlay
//	bitcache   the cache of filter bitsets, which updates patch
//	hnsw, ivf  the graph and the inverted lists of package vector
//	quant      their quantized codes
//	rank       their top-k selection and sort
//	flat       their aligned arrays
package index
