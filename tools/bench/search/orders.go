package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"time"
)

const (
	firstID    = 1_000_000_000 // every id has ten digits, so all engines order them alike
	months     = 24
	categories = 40
	vocabulary = 50_000
)

var (
	opening  = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	statuses = []string{"delivered", "shipped", "returned", "paid", "cancelled"}
)

// shop is a seeded history of orders, with a member for every 10 and a product for every 25.
type shop struct{ orders int }

type order struct {
	id, member, category int
	at                   time.Time // no two orders share one
	status, title        string
	total                float64
}

// skewed draws from 0 to n-1, the lower the likelier.
func skewed(random *rand.Rand, n int, power float64) int {
	return int(float64(n) * math.Pow(random.Float64(), power))
}

// word draws by Zipf's law.
func word(random *rand.Rand) string {
	const consonants, vowels = "bdfgklmnprstvz", "aeiou"
	var text []byte
	for rank := int(10 * math.Pow(vocabulary/10, random.Float64())); rank > 0; rank /= len(consonants) * len(vowels) {
		text = append(text, consonants[rank%len(consonants)], vowels[rank/len(consonants)%len(vowels)])
	}
	return string(text)
}

func (s shop) order(n int) order {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	product := rand.New(rand.NewPCG(2, uint64(skewed(random, s.orders/25, 2))))
	words := make([]string, 4+product.IntN(6))
	for i := range words {
		words[i] = word(product)
	}
	apart := opening.AddDate(0, months, 0).Sub(opening) / time.Duration(s.orders)
	return order{
		id: firstID + n, member: skewed(random, s.orders/10, 1.5), category: skewed(product, categories, 2),
		at:     opening.Add(time.Duration(n) * apart).Truncate(time.Second),
		status: statuses[skewed(random, len(statuses), 4)], title: strings.Join(words, " "),
		total: float64((100+product.IntN(20_000))*(1+random.IntN(3))) / 100,
	}
}

// write gives both engines their input, as JSON Lines.
func (s shop) write(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	for n := range s.orders {
		o := s.order(n)
		fmt.Fprintf(w, `{"id":%d,"member":"m%d","at":%d,"status":%q,"category":"c%02d","total":%.2f,"title":%q}`+"\n",
			o.id, o.member, o.at.Unix(), o.status, o.category, o.total, o.title)
	}
	return errors.Join(w.Flush(), file.Close())
}

// question holds the parameters of one request of each kind. They come from a random order, so
// that busy members and common words are asked for as often as they occur.
type question struct {
	member, word, words, status string
	since                       time.Time // the start of a month
}

func (s shop) question(n int) question {
	random := rand.New(rand.NewPCG(3, uint64(n)))
	o := s.order(random.IntN(s.orders))
	words := strings.Fields(o.title)
	random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
	second := 1
	for second < len(words)-1 && words[second] == words[0] { // the engines weigh a repeated word differently
		second++
	}
	return question{
		member: fmt.Sprint("m", o.member), word: words[0], words: words[0] + " " + words[second], status: o.status,
		since: time.Date(o.at.Year(), o.at.Month(), 1, 0, 0, 0, 0, time.UTC),
	}
}

// The kinds of request.
const (
	latest = "latest" // a member's latest page
	words  = "words"  // the best matches of two words, with one status and since a month
	facets = "facets" // the orders with a word since a month, counted by category and by status
)

var kinds = []string{latest, words, facets}

// answer is a page of orders, or counts by value.
type answer struct {
	rows   []row
	counts map[string]int
}

type row struct {
	id, at int64
	status string
	total  float64
}
