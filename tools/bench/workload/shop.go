// Package workload is the synthetic shop that the serving benchmarks share: its data, its
// DAGs, a cache of its built tables, and the processes that serve them.
//
// Every row is a pure function of the shop's size and the row's key, so a peer is given
// exactly the same data, and a request does the same work at every size.
package workload

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// The shape of the data. Items come in topics. Popularity follows Zipf's law among
// topics and within each, and only the better known items have X2I lists.
const (
	TopicItems    = 1000
	ListedItems   = 200 // of each topic
	ItemsPerUser  = 10
	Dimensions    = 64
	Categories    = 200
	Brands        = 5000
	PopularLength = 1000

	shortestList, longestList       = 20, 50
	shortestHistory, longestHistory = 50, 100
	userTopics                      = 3
	latentDimensions                = 24
	outOfStock                      = 0.1
)

// X2ITables names the item-to-item tables.
var X2ITables = [...]string{"clicks", "carts", "orders", "swing", "content", "sessions"}

// Shop is the data at one size. Items and users are numbered from 1, and those are their ids.
type Shop struct {
	Items int // a multiple of TopicItems

	// Edition changes the items' stock and rates and the X2I lists, as a day's rebuild would.
	Edition int
}

// Item is a row of the table items.
type Item struct {
	Title           string
	Category, Brand int
	Cents, Stock    int
	CTR, Quality    float32
}

// Entry is one of a list, which is in Trawl's order: by falling score, then by id.
type Entry struct {
	Item  int
	Score float64 // a float32, or in a history whole seconds
}

// CategoryName returns the text of an Item's Category.
func CategoryName(n int) string { return fmt.Sprintf("category-%03d", n) }

// BrandName returns the text of an Item's Brand.
func BrandName(n int) string { return fmt.Sprintf("brand-%04d", n) }

// Users counts the users.
func (s Shop) Users() int { return s.Items / ItemsPerUser }

// User returns the user of the nth request. Each comes once before any comes again.
func (s Shop) User(n int) int { return 1 + n*scatter%s.Users() }

func (s Shop) topics() int { return s.Items / TopicItems }

// scatter is a prime above any size. Multiplying by it spreads a topic over all ids, so
// that neither side gains locality from the numbering.
const scatter = 2_654_435_761

// topicAndRank returns an item's topic, and its rank by popularity there.
func (s Shop) topicAndRank(item int) (topic, rank int) {
	n := (item - 1) * scatter % s.Items
	return n / TopicItems, n % TopicItems
}

// The streams of random numbers.
const (
	itemStream = iota
	stockStream
	itemVectorStream
	userVectorStream
	topicStream
	axisStream
	interestStream
	historyStream
	popularStream
	listStream // and one more for each table and edition
)

func random(stream, key int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(key)*0x9e3779b97f4a7c15, uint64(stream+1)*0xbf58476d1ce4e5b9))
}

// zipf draws from 0 to n-1, each about as often as 1/(itself + flat).
func zipf(r *rand.Rand, n int, flat float64) int {
	return min(n-1, int(flat*math.Pow(1+float64(n)/flat, r.Float64())-flat))
}

// Generator makes a shop's rows. It is safe for concurrent use.
type Generator struct {
	Shop
	byRank []int32
	axes   [latentDimensions][Dimensions]float64
}

// Generator prepares to make rows.
func (s Shop) Generator() *Generator {
	g := &Generator{Shop: s, byRank: make([]int32, s.Items)}
	for item := 1; item <= s.Items; item++ {
		topic, rank := s.topicAndRank(item)
		g.byRank[topic*TopicItems+rank] = int32(item)
	}
	for i := range g.axes {
		r := random(axisStream, i)
		for d := range g.axes[i] {
			g.axes[i][d] = r.NormFloat64()
		}
	}
	return g
}

func (g *Generator) anyTopic(r *rand.Rand) int { return zipf(r, g.topics(), float64(g.topics())/50) }

func (g *Generator) itemOf(r *rand.Rand, topic int) int {
	return int(g.byRank[topic*TopicItems+zipf(r, TopicItems, 2)])
}

// AnyItem draws an item by popularity.
func (g *Generator) AnyItem(r *rand.Rand) int { return g.itemOf(r, g.anyTopic(r)) }

var titleWords = strings.Fields(`amber basket blue bottle bright candle canvas ceramic classic copper cotton
	cushion deluxe garden glass green handmade jacket kettle lamp large leather linen mini mirror modern mug oak
	organic outdoor pocket red round rustic set silver small soft steel stool travel vintage wall white wool`)

// Item returns an item's fields.
func (g *Generator) Item(item int) Item {
	r, daily := random(itemStream, item), random(stockStream, item+g.Edition*g.Items)
	topic, _ := g.topicAndRank(item)
	words := make([]string, 4+r.IntN(4))
	for i := range words {
		words[i] = titleWords[r.IntN(len(titleWords))]
	}
	row := Item{
		Title: strings.Join(words, " "), Category: (topic*7 + r.IntN(4)) % Categories,
		Brand: (topic*31 + zipf(r, 40, 4)) % Brands,
		Cents: 99 + zipf(r, 50_000, 500), Quality: r.Float32(), CTR: daily.Float32() * daily.Float32() / 5,
	}
	if daily.Float64() >= outOfStock {
		row.Stock = 1 + zipf(daily, 500, 10)
	}
	return row
}

// ItemVector returns an item's vector.
func (g *Generator) ItemVector(item int) []float32 {
	topic, _ := g.topicAndRank(item)
	return g.vector(random(itemVectorStream, item+g.Edition*g.Items), topic)
}

// NewItemVector draws another vector for an item, as an update would bring.
func (g *Generator) NewItemVector(r *rand.Rand, item int) []float32 {
	topic, _ := g.topicAndRank(item)
	return g.vector(r, topic)
}

// UserVector returns a user's vector, which lies among the items of their first topic.
func (g *Generator) UserVector(user int) []float32 {
	return g.vector(random(userVectorStream, user), g.interests(user)[0])
}

// vector spreads a topic as widely as the topics lie apart, so that they overlap, in a
// space of fewer dimensions, with some noise in all: learned embeddings are like that.
func (g *Generator) vector(r *rand.Rand, topic int) []float32 {
	var sum [Dimensions]float64
	centre := random(topicStream, topic)
	for i := range g.axes {
		weight := centre.NormFloat64() + 0.8*r.NormFloat64()
		for d, x := range &g.axes[i] {
			sum[d] += weight * x
		}
	}
	vector := make([]float32, Dimensions)
	for d := range vector {
		vector[d] = float32((sum[d] + r.NormFloat64()) / 50)
	}
	return vector
}

func (g *Generator) interests(user int) (topics [userTopics]int) {
	r := random(interestStream, user)
	for i := range topics {
		topics[i] = g.anyTopic(r)
	}
	return topics
}

// History returns the items that a user saw, the latest first.
func (g *Generator) History(user int) []Entry {
	r := random(historyStream, user)
	topics := g.interests(user)
	at := 1_790_000_000
	return list(shortestHistory+r.IntN(longestHistory-shortestHistory+1), 0, func() Entry {
		topic := topics[r.IntN(userTopics)]
		if r.IntN(5) == 0 {
			topic = g.anyTopic(r)
		}
		at -= 1 + r.IntN(50_000)
		return Entry{g.itemOf(r, topic), float64(at)}
	})
}

// Neighbours returns an item's list in one of X2ITables, or nil. A third of it is from the
// item's own topic, and the rest from two that differ from table to table.
func (g *Generator) Neighbours(table, item int) []Entry {
	topic, rank := g.topicAndRank(item)
	if rank >= ListedItems {
		return nil
	}
	r := random(listStream+g.Edition*len(X2ITables)+table, item)
	return list(shortestList+r.IntN(longestList-shortestList+1), item, func() Entry {
		related := (topic + r.IntN(3)*(1+2*table)) % g.topics()
		return Entry{g.itemOf(r, related), float64(0.01 + r.Float32()*r.Float32())}
	})
}

// Popular returns the one list of the table popular.
func (g *Generator) Popular() []Entry {
	r, score := random(popularStream, 0), float32(1)
	return list(PopularLength, 0, func() Entry {
		score *= 0.998
		return Entry{g.AnyItem(r), float64(score)}
	})
}

// list draws until it has so many entries of distinct items, none of them the one to avoid.
func list(length, avoid int, draw func() Entry) []Entry {
	entries := make([]Entry, 0, length)
	for len(entries) < length {
		if e := draw(); e.Item != avoid && !slices.ContainsFunc(entries, func(held Entry) bool {
			return held.Item == e.Item
		}) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(b.Score, a.Score), a.Item-b.Item) })
	return entries
}
