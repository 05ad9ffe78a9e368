// Package peer is what Trawl replaces: the workload's feed as a Go service over Redis,
// written for speed. It asks Redis three times a request, or twice if it has a Cache.
//
// It pipelines plain commands: a Lua script that only gathers the lists takes Redis three
// times the CPU, and one that also sums them more than ten times.
//
// It is given what a general engine is not: ids are 32-bit numbers, categories and brands
// are codes, and the formula and the rules are compiled in.
package peer

import (
	"fmt"
	"strconv"

	"github.com/trawl/trawl/tools/bench/workload"
)

// nearAsked leaves room for the hits that are out of stock or seen. Dropping those here
// takes less than half the CPU of VSIM's FILTER, which parses JSON for each element.
const nearAsked = workload.NearLimit + 30

// LeastEf is the least effort of a search: Redis raises a lower one to the hits asked for.
const LeastEf = nearAsked

// Service answers requests. It is safe for concurrent use.
type Service struct {
	idle               chan *worker
	cache              *Cache // may be nil
	categories, brands []string
}

// worker is a connection and the memory of one request.
type worker struct {
	*conn
	seen, channel, merged accumulator
	ranked, scored        []candidate
	fields                []fields // of the ranked
	rows                  []row    // likewise, if there is no cache

	history, vector []byte
	common
}

// common is what every request reads.
type common struct {
	popular []byte
	stock   stock
}

// Connect makes a service with a pool of so many connections. The cache may be nil.
func (r *Redis) Connect(connections int, cache *Cache) (*Service, error) {
	s := &Service{idle: make(chan *worker, connections), cache: cache}
	for n := range workload.Categories {
		s.categories = append(s.categories, workload.CategoryName(n))
	}
	for n := range workload.Brands {
		s.brands = append(s.brands, workload.BrandName(n))
	}
	for range connections {
		c, err := dial(r.address)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.idle <- &worker{conn: c}
	}
	return s, nil
}

// Close ends the connections. No request may be under way.
func (s *Service) Close() {
	close(s.idle)
	for w := range s.idle {
		w.Close()
	}
}

// Page returns a user's feed, in the array of page. The ANN channel searches with the
// effort ef, and is off if that is 0.
func (s *Service) Page(user, ef int, page []workload.Card) ([]workload.Card, error) {
	w := <-s.idle
	defer func() { s.idle <- w }()
	if err := w.readUser(user, s.cache); err != nil {
		return nil, err
	}
	w.recall(ef)
	w.ranked = best(w.ranked, w.merged.sums, workload.Scored)
	if s.cache != nil {
		s.cache.reading.RLock()
		defer s.cache.reading.RUnlock()
		w.fields = s.cache.gather(w.fields[:0], w.ranked)
	} else {
		w.readRows()
	}
	if w.err != nil {
		return nil, w.err
	}
	w.score()
	page = page[:0]
	for _, c := range w.scatter() {
		f := w.fields[c.row]
		page = append(page, workload.Card{
			ID: int(c.id), Score: c.score, Title: string(s.title(w, c)),
			Category: s.categories[f.category], Brand: s.brands[f.brand], Price: f.price(),
		})
	}
	return page, nil
}

func (s *Service) title(w *worker, c candidate) []byte {
	if s.cache != nil {
		return s.cache.title(c.id)
	}
	return w.rows[c.row][titleAt:]
}

// Near returns the ANN channel alone.
func (s *Service) Near(user, ef int) (items []int, err error) {
	w := <-s.idle
	defer func() { s.idle <- w }()
	if err := w.readUser(user, s.cache); err != nil {
		return nil, err
	}
	w.askNear(ef)
	w.flush()
	for _, c := range w.readNear() {
		items = append(items, int(c.id))
	}
	return items, w.err
}

// readUser is the first round trip. The whole stock bitmap costs less than would asking
// for the stock of each channel's candidates.
func (w *worker) readUser(user int, cache *Cache) error {
	keys := 4
	if cache != nil {
		if err := cache.refreshIfDue(); err != nil {
			return err
		}
		keys = 2
	}
	w.reset()
	w.begin("MGET", keys)
	w.key(historyKey, uint32(user))
	w.key(userVectorKey, uint32(user))
	if cache == nil {
		w.key(popularKey, 0)
		w.key(stockKey, 0)
	}
	w.flush()
	w.number()
	w.history = w.bulk()
	w.vector = w.bulk()
	if cache == nil {
		w.popular = w.bulk()
		w.stock = w.bulk()
	} else {
		w.common = *cache.common.Load()
	}
	if w.err == nil && w.history == nil {
		return fmt.Errorf("there is no user %d", user)
	}
	w.seen.reset()
	for list := w.history; len(list) > 0; list = list[entryBytes:] {
		w.seen.add(le.Uint32(list), 1)
	}
	return w.err
}

// recall is the second round trip. It leaves the fused channels in merged.
func (w *worker) recall(ef int) {
	triggers := min(workload.Triggers, len(w.history)/entryBytes)
	w.begin("MGET", len(workload.X2ITables)*triggers)
	for table := range workload.X2ITables {
		for i := range triggers {
			w.key(firstX2IKey+byte(table), le.Uint32(w.history[i*entryBytes:]))
		}
	}
	if ef > 0 {
		w.askNear(ef)
	}
	w.flush()
	w.number()
	w.merged.reset()
	for range workload.X2ITables {
		w.fuse(w.readX2I(triggers))
	}
	if ef > 0 {
		w.fuse(w.readNear())
	}
	w.fuse(w.popularChannel())
}

func (w *worker) eligible(item uint32) bool { return w.stock.has(item) && !w.seen.has(item) }

func (w *worker) readX2I(triggers int) []candidate {
	w.channel.reset()
	for i := range triggers {
		weight := 1 / float64(i+1)
		for list := w.bulk(); len(list) >= entryBytes; list = list[entryBytes:] {
			w.channel.add(le.Uint32(list), weight*floatAt(list[4:]))
		}
	}
	passing := w.channel.sums[:0]
	for _, c := range w.channel.sums {
		if w.eligible(c.id) {
			passing = append(passing, c)
		}
	}
	w.ranked = best(w.ranked, passing, workload.X2ILimit)
	return w.ranked
}

// askNear keeps the search on Redis's main thread, which takes less CPU than a thread for each.
func (w *worker) askNear(ef int) {
	w.begin("VSIM", 8)
	w.words(vectorSet, "FP32")
	w.bytes(w.vector)
	w.words("COUNT", strconv.Itoa(nearAsked), "EF", strconv.Itoa(ef), "NOTHREAD")
}

func (w *worker) readNear() []candidate {
	w.ranked = w.ranked[:0]
	for range w.number() {
		if id := w.bulk(); id != nil && len(w.ranked) < workload.NearLimit && w.eligible(le.Uint32(id)) {
			w.ranked = append(w.ranked, candidate{id: le.Uint32(id)})
		}
	}
	return w.ranked
}

func (w *worker) popularChannel() []candidate {
	w.ranked = w.ranked[:0]
	for list := w.popular; len(list) > 0 && len(w.ranked) < workload.PopularLimit; list = list[entryBytes:] {
		if id := le.Uint32(list); w.eligible(id) {
			w.ranked = append(w.ranked, candidate{id: id})
		}
	}
	return w.ranked
}

// fuse adds a channel by reciprocal rank.
func (w *worker) fuse(channel []candidate) {
	for i, c := range channel {
		w.merged.add(c.id, 1/float64(61+i))
	}
}

// readRows is the third round trip.
func (w *worker) readRows() {
	w.begin("MGET", len(w.ranked))
	for _, c := range w.ranked {
		w.key(itemKey, c.id)
	}
	w.flush()
	w.number()
	w.rows, w.fields = w.rows[:0], w.fields[:0]
	for range w.ranked {
		r := row(w.bulk())
		if w.err != nil {
			return
		}
		w.rows = append(w.rows, r)
		w.fields = append(w.fields, r.fields())
	}
}

// score leaves the candidates, in order, in scored.
func (w *worker) score() {
	for i, f := range w.fields {
		c := &w.ranked[i]
		c.score = c.score * (0.5 + float64(f.quality)) * (1 + 4*float64(f.ctr)) / (1 + f.price()/200)
		c.row = uint32(i)
	}
	w.scored = best(w.scored, w.ranked, len(w.ranked))
}

// scatter gives each position the first candidate that would not be the third of its category
// in 5 positions, nor the second of its brand in 4.
func (w *worker) scatter() []candidate {
	var categories [workload.Categories]uint8
	var brands [workload.Brands]uint8
	all := w.scored
	length := min(workload.PageLength, len(all))
	for at := range length {
		chosen := at
		for i, c := range all[at:] {
			if f := w.fields[c.row]; categories[f.category] < 2 && brands[f.brand] < 1 {
				chosen += i
				break
			}
		}
		c := all[chosen]
		copy(all[at+1:], all[at:chosen])
		all[at] = c
		categories[w.fields[c.row].category]++
		brands[w.fields[c.row].brand]++
		if at >= 4 {
			categories[w.fields[all[at-4].row].category]--
		}
		if at >= 3 {
			brands[w.fields[all[at-3].row].brand]--
		}
	}
	return all[:length]
}
