package experiment

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func withShares(salt string, shares ...int) *Experiment {
	e := &Experiment{By: "user", Salt: salt}
	for i, share := range shares {
		e.Variants = append(e.Variants, Variant{Name: strconv.Itoa(i), DAG: fmt.Sprint("d", i), Share: share})
	}
	return e
}

func TestCallersAreDealtByShareAndAnewForEachSalt(t *testing.T) {
	const users = 20_000
	one, other := withShares("one", 70, 20, 0, 10), withShares("other", 1, 1)
	got := map[string]float64{}
	for user := range users {
		id := strconv.Itoa(user)
		got[one.variantOf(id).Name+other.variantOf(id).Name] += 1.0 / users
	}
	for _, a := range one.Variants {
		for _, b := range other.Variants {
			if share, want := got[a.Name+b.Name], float64(a.Share)/200; math.Abs(share-want) > want/10 {
				t.Errorf("%.4f of the users are in %s and %s, want %.4f", share, a.Name, b.Name, want)
			}
		}
	}
}

func TestGrowingAShareMovesNobodyOutOfIt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		before := make([]int, 2+r.IntN(15))
		for i := range before {
			before[i] = 1 + r.IntN(50)
		}
		grown := r.IntN(len(before))
		var after []int
		for _, share := range before {
			after = append(after, share-r.IntN(2)*r.IntN(share+1))
		}
		after[grown] = before[grown] + 1 + r.IntN(30)
		old, next := withShares("s", before...), withShares("s", after...)
		for user := range 300 {
			id, name := strconv.Itoa(user), strconv.Itoa(grown)
			if old.variantOf(id).Name == name && next.variantOf(id).Name != name {
				t.Fatalf("from the shares %v to %v, user %s left variant %s", before, after, id, name)
			}
		}
	}
}

func TestChoose(t *testing.T) {
	e := withShares("s", 0, 1)
	for _, c := range []struct {
		forced string
		user   any
		want   string
	}{
		{"", nil, "0"}, {"", "", "0"}, {"", "7", "1"}, {"", json.Number("7"), "1"}, {"0", "7", "0"}, {"1", nil, "1"},
		{"2", "7", "unknown variant"}, {"", []any{"7"}, "needs a string"}, {"", 1.5, "needs a string"},
	} {
		v, err := e.Choose(c.forced, map[string]any{"user": c.user})
		if err == nil && v.Name != c.want || err != nil && (len(c.want) == 1 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %v, %v", c, v, err)
		}
	}
}
