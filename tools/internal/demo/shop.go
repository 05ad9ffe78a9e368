// Package demo makes up a small shop: a catalogue, and a year of purchases by
// customers who have hobbies and favourite brands. It is the same every time.
package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// product is a kind of thing, which every brand sells.
type product struct {
	name  string
	price float64
}

// department has kits: products that are bought together.
type department struct {
	name string
	kits [][]product
}

var departments = []department{
	{"Coffee", [][]product{
		{{"espresso machine", 240}, {"espresso beans", 11}, {"coffee tamper", 18}, {"milk jug", 14}},
		{
			{"pour-over coffee dripper", 22},
			{"paper coffee filters", 5},
			{"gooseneck kettle", 55},
			{"hand coffee grinder", 48},
		}}},
	{"Baking", [][]product{
		{{"proofing basket", 16}, {"bread flour", 4}, {"dough scraper", 6}, {"cast iron bread pot", 70}},
		{{"cake tin", 13}, {"piping bags", 7}, {"cake stand", 26}, {"hand mixer", 42}}}},
	{"Garden", [][]product{
		{{"tomato seeds", 3}, {"seed tray", 6}, {"potting compost", 9}, {"watering can", 19}},
		{{"pruning shears", 24}, {"garden gloves", 10}, {"kneeling pad", 12}, {"garden twine", 4}}}},
	{"Camping", [][]product{
		{{"two-person tent", 180}, {"sleeping bag", 95}, {"sleeping mat", 50}, {"camping lantern", 21}},
		{{"camping stove", 44}, {"gas canister", 7}, {"camping kettle", 17}, {"enamel coffee mug", 8}}}},
	{"Running", [][]product{
		{{"road running shoes", 110}, {"running socks", 12}, {"running shorts", 29}, {"reflective running jacket", 65}},
		{{"trail running shoes", 125}, {"hydration vest", 75}, {"running head torch", 35}, {"energy gels", 15}}}},
	{"Cycling", [][]product{
		{{"bike helmet", 58}, {"bike lights", 27}, {"bike lock", 38}, {"cycling gloves", 22}},
		{{"inner tube", 6}, {"tyre levers", 4}, {"bike pump", 25}, {"chain oil", 8}}}},
	{"Painting", [][]product{
		{{"watercolour paint set", 32}, {"watercolour paper", 14}, {"round brush set", 19}, {"masking tape", 4}},
		{{"oil paint set", 46}, {"stretched canvas", 12}, {"table easel", 39}, {"palette knife", 7}}}},
	{"Dogs", [][]product{
		{{"dog lead", 17}, {"dog harness", 28}, {"dog treats", 5}, {"tennis balls", 6}},
		{{"dog bed", 62}, {"dog blanket", 20}, {"dog bowl", 11}, {"grooming brush", 13}}}},
}

// brands run from the cheapest to the dearest.
var brands = []string{"Plainly", "Tillow", "Oakhollow", "Brindlemoor", "Vantrelle"}

const customers = 2000

type shop struct {
	random    *rand.Rand
	ids       map[string]string // by title
	items     [][]string
	purchases [][]string
}

func newShop() *shop {
	s := &shop{
		random:    rand.New(rand.NewPCG(7, 7)),
		ids:       map[string]string{},
		items:     [][]string{{"item", "title", "category", "brand", "price", "stock"}},
		purchases: [][]string{{"order", "user", "item", "time"}},
	}
	for _, d := range departments {
		for _, kit := range d.kits {
			for _, p := range kit {
				s.stock(d.name, p)
			}
		}
	}
	for customer := 1; customer <= customers; customer++ {
		s.serve(strconv.Itoa(customer))
	}
	return s
}

func (s *shop) stock(category string, p product) {
	for tier, brand := range brands {
		id, title := strconv.Itoa(1000+len(s.items)), brand+" "+p.name
		price := math.Ceil(p.price*(0.6+0.25*float64(tier))) - 0.01
		stock := max(0, s.random.IntN(100)-8) // some are sold out
		s.ids[title] = id
		s.items = append(s.items, []string{id, title, category, brand, fmt.Sprintf("%.2f", price), strconv.Itoa(stock)})
	}
}

// serve adds one customer's orders: mostly parts of a kit, for one of two hobbies.
func (s *shop) serve(customer string) {
	hobbies := []int{s.skewed(len(departments)), s.random.IntN(len(departments))}
	favourite := s.skewed(len(brands))
	for order := range 1 + s.skewed(9) {
		d := departments[s.mostly(hobbies[s.skewed(2)], len(departments))]
		kit := d.kits[s.random.IntN(len(d.kits))]
		when := time.Date(2025, 1, 1+s.random.IntN(365), 8, s.random.IntN(14*60), 0, 0, time.UTC).Format(time.DateTime)
		for _, p := range s.random.Perm(len(kit))[:1+s.random.IntN(3)] {
			title := brands[s.mostly(favourite, len(brands))] + " " + kit[p].name
			s.purchases = append(s.purchases, []string{
				fmt.Sprintf("%s-%d", customer, order+1), customer, s.ids[title], when,
			})
		}
	}
}

// skewed draws a number below n, low ones more often.
func (s *shop) skewed(n int) int { return int(float64(n) * math.Pow(s.random.Float64(), 1.4)) }

// mostly returns the usual number, and now and then any below n.
func (s *shop) mostly(usual, n int) int {
	if s.random.Float64() < 0.15 {
		return s.random.IntN(n)
	}
	return usual
}
