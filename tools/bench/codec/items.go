package codec

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
)

// item is a candidate with 20 fields of the kinds that a shop has.
type item struct {
	ID    string  `json:"id" trawl:"id"`
	Score float64 `json:"score" trawl:"score"`

	Title     string    `json:"title" trawl:"items.title"`
	Brand     string    `json:"brand" trawl:"items.brand"`
	Category  string    `json:"category" trawl:"items.category"`
	Image     string    `json:"image" trawl:"items.image"`
	Currency  string    `json:"currency" trawl:"items.currency"`
	Seller    string    `json:"seller" trawl:"items.seller"`
	Price     float64   `json:"price" trawl:"items.price"`
	Discount  float64   `json:"discount" trawl:"items.discount"`
	Rating    float64   `json:"rating" trawl:"items.rating"`
	ClickRate float64   `json:"clickrate" trawl:"items.clickrate"`
	BuyRate   float64   `json:"buyrate" trawl:"items.buyrate"`
	Stock     int64     `json:"stock" trawl:"items.stock"`
	Views     int64     `json:"views" trawl:"items.views"`
	Orders    int64     `json:"orders" trawl:"items.orders"`
	Reviews   int64     `json:"reviews" trawl:"items.reviews"`
	Shop      int64     `json:"shop" trawl:"items.shop"`
	Adult     bool      `json:"adult" trawl:"items.adult"`
	Promoted  bool      `json:"promoted" trawl:"items.promoted"`
	Listed    time.Time `json:"listed" trawl:"items.listed"`
	Tags      []string  `json:"tags" trawl:"items.tags"`
}

func makeItems(n int) []item {
	r := rand.New(rand.NewPCG(1, 2))
	vocabulary := strings.Fields("red kettle steel garden lamp oak small ceramic mug wool travel clock")
	words := func(n int) string {
		list := make([]string, n)
		for i := range list {
			list[i] = vocabulary[r.IntN(len(vocabulary))]
		}
		return strings.Join(list, " ")
	}
	items := make([]item, n)
	for i := range items {
		items[i] = item{
			ID: strconv.Itoa(r.IntN(1e7)), Score: r.Float64(),
			Title:     words(4),
			Brand:     words(1),
			Category:  words(2),
			Image:     fmt.Sprintf("img/%016x.jpg", r.Uint64()),
			Currency:  "EUR",
			Seller:    words(1),
			Price:     float64(r.IntN(50_000)) / 100,
			Discount:  float64(r.IntN(50)) / 100,
			Rating:    float64(r.IntN(50)) / 10,
			ClickRate: r.Float64(),
			BuyRate:   r.Float64(),
			Stock:     r.Int64N(500),
			Views:     r.Int64N(1e6),
			Orders:    r.Int64N(1e4),
			Reviews:   r.Int64N(1e3),
			Shop:      r.Int64N(1e9),
			Adult:     r.IntN(20) == 0,
			Promoted:  r.IntN(5) == 0,
			Listed:    time.Unix(1.7e9+r.Int64N(1e8), 0).UTC(),
			Tags:      []string{words(1), words(1), words(1)},
		}
	}
	return items
}

// asResult lays the items out in columns, as the engine holds them.
func asResult(items []item) (*query.Result, error) {
	page := query.Output{Node: "page"}
	for _, it := range items {
		page.IDs, page.Scores = append(page.IDs, it.ID), append(page.Scores, it.Score)
	}
	for field := range reflect.TypeFor[item]().Fields() {
		name := field.Tag.Get("trawl")
		if !strings.HasPrefix(name, "items.") {
			continue
		}
		var column value.Column
		for i := range items {
			v, err := value.Of(reflect.ValueOf(&items[i]).Elem().FieldByIndex(field.Index).Interface())
			if err != nil {
				return nil, err
			}
			if i == 0 {
				column = value.NewColumn(nil, v.Type(), len(items))
			}
			column.Set(i, v)
		}
		page.Fields = append(page.Fields, query.Field{Name: name, Values: column})
	}
	return &query.Result{Outputs: []query.Output{page}}, nil
}
