package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
)

// A page comes from doc values, which spares the stored fields' decompression, and has no total.
const page = `"size": 20, "track_total_hits": false, "stored_fields": "_none_", "_source": false,
	"docvalue_fields": ["id", "at", "status", "total"]`

const (
	latestQuery = `{` + page + `, "query": {"bool": {"filter": {"term": {"member": %q}}}}, "sort": [{"at": "desc"}]}`
	wordsQuery  = `{` + page + `, "query": {"bool": {"must": {"match": {"title": {"query": %q, "operator": "and"}}},
		"filter": [{"term": {"status": %q}}, {"range": {"at": {"gte": %d}}}]}}%s}`
	facetsQuery = `{"size": 0, "track_total_hits": false,
		"query": {"bool": {"filter": [{"term": {"title": %q}}, {"range": {"at": {"gte": %d}}}]}},
		"aggs": {"category": {"terms": {"field": "category", "size": 40}}, "status": {"terms": {"field": "status"}}}}`

	// Trawl orders equal scores by id. OpenSearch is asked to only when answers are compared, as it costs time.
	tiesByID = `, "sort": ["_score", {"id": "asc"}]`

	searchPath = "/orders/_search?request_cache=false&filter_path=hits.hits.fields,aggregations.*.buckets"
)

type searchReply struct {
	Hits struct {
		Hits []struct {
			Fields struct {
				ID     [1]int64
				At     [1]seconds
				Status [1]string
				Total  [1]float64
			}
		}
	}
	Aggregations map[string]struct {
		Buckets []struct {
			Key   string
			Count int `json:"doc_count"`
		}
	}
}

// seconds is a date in the format epoch_second, which comes as a string.
type seconds int64

func (s *seconds) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 64)
	*s = seconds(n)
	return err
}

func (o *openSearch) ask(ctx context.Context, kind string, q question, sort string) (answer, error) {
	var body []byte
	switch kind {
	case latest:
		body = fmt.Appendf(nil, latestQuery, q.member)
	case words:
		body = fmt.Appendf(nil, wordsQuery, q.words, q.status, q.since.Unix(), sort)
	case facets:
		body = fmt.Appendf(nil, facetsQuery, q.word, q.since.Unix())
	}
	var reply searchReply
	err := o.call(ctx, http.MethodPost, searchPath, body, &reply)
	a := answer{rows: make([]row, len(reply.Hits.Hits)), counts: map[string]int{}}
	for i, hit := range reply.Hits.Hits {
		f := hit.Fields
		a.rows[i] = row{f.ID[0], int64(f.At[0]), f.Status[0], f.Total[0]}
	}
	for _, facet := range reply.Aggregations {
		for _, bucket := range facet.Buckets {
			a.counts[bucket.Key] = bucket.Count
		}
	}
	return a, err
}
