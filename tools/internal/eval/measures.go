package eval

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// Report is the measures at K. Recall, NDCG and HitRate are means over Users.
type Report struct {
	DAG      string             `json:"dag"`
	K        int                `json:"k"`
	Recall   float64            `json:"recall"`
	NDCG     float64            `json:"ndcg"`
	HitRate  float64            `json:"hit_rate"`
	Coverage *float64           `json:"coverage"` // nil with no catalogue
	Channels map[string]float64 `json:"channels"` // the share of Hits that each found; several may find one
	Hits     int                `json:"hits"`

	Intervals  map[string]Estimate `json:"intervals"` // of each of Measures
	Base       *Report             `json:"base,omitempty"`
	Difference map[string]Estimate `json:"difference,omitempty"` // this DAG's less the base's

	Users      int       `json:"users"`
	ColdUsers  int       `json:"cold_users"`  // those of Users with no history
	NothingNew int       `json:"nothing_new"` // the users left out, as their history holds all their held-out items
	ShortPages int       `json:"short_pages"`
	Degraded   int       `json:"degraded"`
	Warned     int       `json:"warned"`            // the pages that came with a warning
	Warning    string    `json:"warning,omitempty"` // the first
	History    string    `json:"history"`
	Catalogue  string    `json:"catalogue"`
	Repeats    bool      `json:"repeats"`
	Now        time.Time `json:"now,omitzero"` // zero if the DAG ran at the clock's time

	byUser map[string][]float64 // each of Measures
}

// Measures names the figures that are means over users.
var Measures = []string{"recall", "ndcg", "hit_rate"}

// outcome is how one user's page did.
type outcome struct {
	wanted, hits   int
	ndcg           float64
	page           []string
	channelHits    map[string]int
	cold, degraded bool
	warning        string
}

func discount(position int) float64 { return 1 / math.Log2(float64(position+2)) }

func judge(p Page, k int) outcome {
	page, wanted := p.Output, p.Wanted
	o := outcome{wanted: len(wanted), channelHits: map[string]int{}, cold: p.Cold, degraded: len(p.Result.Degraded) > 0}
	if len(p.Result.Warnings) > 0 {
		o.warning = p.Result.Warnings[0]
	}
	var gain, ideal float64
	for position, id := range page.IDs[:min(k, len(page.IDs))] {
		o.page = append(o.page, strings.Clone(id))
		hit := 0
		if wanted[id] {
			hit = 1
			o.hits = o.hits + 1
			gain = gain + discount(position)
		}
		for _, channel := range page.Channels {
			if !math.IsNaN(channel.Scores[position]) {
				o.channelHits[channel.Name] += hit
			}
		}
	}
	for position := range min(k, len(wanted)) {
		ideal += discount(position)
	}
	o.ndcg = gain / ideal
	return o
}

func count(is bool) int {
	if is {
		return 1
	}
	return 0
}

// summarise adds the outcomes up in order, and lists the items that were recommended.
func summarise(outcomes []outcome, o Options) (*Report, []string) {
	r := &Report{
		DAG: o.DAG, K: o.K, History: o.History, Catalogue: o.Catalogue, Repeats: o.Repeats,
		Channels: map[string]float64{}, Intervals: map[string]Estimate{}, byUser: map[string][]float64{},
	}
	recommended := map[string]bool{}
	for _, out := range outcomes {
		r.Users++
		r.Hits += out.hits
		for i, figure := range []float64{float64(out.hits) / float64(out.wanted), out.ndcg, float64(count(out.hits > 0))} {
			r.byUser[Measures[i]] = append(r.byUser[Measures[i]], figure)
		}
		r.ColdUsers += count(out.cold)
		r.ShortPages += count(len(out.page) < o.K)
		r.Degraded += count(out.degraded)
		r.Warned, r.Warning = r.Warned+count(out.warning != ""), cmp.Or(r.Warning, out.warning)
		for name, hits := range out.channelHits {
			r.Channels[name] += float64(hits)
		}
		for _, id := range out.page {
			recommended[id] = true
		}
	}
	for name, values := range r.byUser {
		r.Intervals[name] = estimate(values, 0)
	}
	r.Recall, r.NDCG, r.HitRate = r.Intervals["recall"].Mean, r.Intervals["ndcg"].Mean, r.Intervals["hit_rate"].Mean
	for name := range r.Channels {
		r.Channels[name] /= float64(max(1, r.Hits))
	}
	return r, slices.Collect(maps.Keys(recommended))
}
