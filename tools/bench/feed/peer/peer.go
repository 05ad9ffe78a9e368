// Package peer is what Trawl replaces: the workload's feed as a Go service over Redis,
// written for speed. It holds no data of its own, and asks Redis three times a request.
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
	categories, brands []string
}

// worker is a connection and the memory of one request.
type worker struct {
	*conn
	seen, channel, merged accumulator
	ranked, scored        []candidate
	rows                  []row

	history, vector, popular []byte
	stock                    stock
}

// Connect makes a service with a pool of so many connections.
func (r *Redis) Connect(connections int) (*Service, error) {
	s := &Service{idle: make(chan *worker, connections)}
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
	if err := w.readUser(user); err != nil {
		return nil, err
	}
	w.recall(ef)
	if err := w.score(); err != nil {
		return nil, err
	}
	page = page[:0]
	for _, c := range w.scatter() {
		r := w.rows[c.row]
		page = append(page, workload.Card{
			ID: int(c.id), Score: c.score, Title: string(r[titleAt:]),
			Category: s.categories[r.category()], Brand: s.brands[r.brand()], Price: r.price(),
		})
	}
	return page, nil
}

// Near returns the ANN channel alone.
func (s *Service) Near(user, ef int) (items []int, err error) {
	w := <-s.idle
	defer func() { s.idle <- w }()
	if err := w.readUser(user); err != nil {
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
func (w *worker) readUser(user int) error {
	w.reset()
	w.begin("MGET", 4)
	w.key(historyKey, uint32(user))
	w.key(userVectorKey, uint32(user))
	w.key(popularKey, 0)
	w.key(stockKey, 0)
	w.flush()
	w.number()
	w.history, w.vector, w.popular, w.stock = w.bulk(), w.bulk(), w.bulk(), w.bulk()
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

// score is the third round trip. It leaves the candidates, in order, in scored.
func (w *worker) score() error {
	w.ranked = best(w.ranked, w.merged.sums, workload.Scored)
	w.begin("MGET", len(w.ranked))
	for _, c := range w.ranked {
		w.key(itemKey, c.id)
	}
	w.flush()
	w.number()
	w.rows = w.rows[:0]
	for i := range w.ranked {
		c, r := &w.ranked[i], row(w.bulk())
		if w.err != nil {
			return w.err
		}
		c.score = c.score * (0.5 + r.quality()) * (1 + 4*r.ctr()) / (1 + r.price()/200)
		c.row, w.rows = uint32(i), append(w.rows, r)
	}
	w.scored = best(w.scored, w.ranked, len(w.ranked))
	return w.err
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
			if r := w.rows[c.row]; categories[r.category()] < 2 && brands[r.brand()] < 1 {
				chosen += i
				break
			}
		}
		c := all[chosen]
		copy(all[at+1:], all[at:chosen])
		all[at] = c
		categories[w.rows[c.row].category()]++
		brands[w.rows[c.row].brand()]++
		if at >= 4 {
			categories[w.rows[all[at-4].row].category()]--
		}
		if at >= 3 {
			brands[w.rows[all[at-3].row].brand()]--
		}
	}
	return all[:length]
}
