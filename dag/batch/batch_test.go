package batch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/simd"
	"github.com/trawl/trawl/internal/base/value"
)

// dirtied empties an arena, and leaves ones in the memory that it hands out next.
func dirtied(a *arena.Arena) *arena.Arena {
	a.Reset()
	words := arena.Dirty[uint64](a, 1<<16)
	for i := range words {
		words[i] = math.MaxUint64
	}
	a.Reset()
	return a
}

func TestTiesAmongManyScoresNeedNoSecondSort(t *testing.T) {
	if !simd.Sorts() {
		t.Skip("this processor has no sorting network")
	}
	r := rand.New(rand.NewPCG(13, 14))
	var space ids.Space
	handles, scores := make([]ids.Handle, 16_000), make([]float64, 16_000)
	var known ids.Dictionary
	for number := range handles {
		known.Add(strconv.Itoa(number))
	}
	space.Reset(known.Snapshot())
	for i, number := range r.Perm(len(handles)) {
		handles[i], scores[i] = ids.Handle(number), float64(r.IntN(100))
	}
	floor, count := findFloor(scores, 250)
	if _, exact := sortByNetwork(nil, &space, handles, scores, floor, count, 250); !exact {
		t.Errorf("the keys of %d rows did not tell their ids apart", count)
	}
}

func TestRankAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	draws := []func() float64{
		r.Float64, r.NormFloat64, func() float64 { return 1 }, func() float64 { return float64(r.IntN(4)) },
		func() float64 { return math.Float64frombits(r.Uint64()) },
		func() float64 {
			return []float64{0, math.Copysign(0, -1), math.NaN(), 1e300, 1 + r.Float64()*1e-14}[r.IntN(5)]
		},
		func() float64 { return 1 / float64(61+r.IntN(250)) },
		func() float64 { return []float64{r.ExpFloat64(), math.NaN()}[min(r.IntN(30), 1)] },
		func() float64 { return []float64{math.Inf(1), math.Inf(-1), r.NormFloat64()}[min(r.IntN(8), 2)] },
	}
	var temp arena.Arena
	for round := range 1500 {
		var space ids.Space
		n, draw := r.IntN(1<<(r.IntN(13)+3*bit.Of(round%50 == 0))), draws[round%len(draws)]
		handles, scores, want := make([]ids.Handle, n), make([]float64, n), []int32{}
		id := func(number int) string { return fmt.Sprint([]string{"", "", "a-prefix"}[round%7%3], number*number*977) }
		var known ids.Dictionary
		for number := range []int{0, n / 2, n, n}[round%11%4] {
			known.Add(id(number))
			if round%13 == 0 { // after which handles are out of order
				known.Add(id(r.IntN(n)))
			}
		}
		space.Reset(known.Snapshot())
		for i, number := range r.Perm(n) {
			if handles[i], scores[i] = space.Handle(id(number)), draw(); !math.IsNaN(scores[i]) {
				want = append(want, int32(i))
			}
		}
		slices.SortFunc(want, func(a, b int32) int {
			return cmp.Or(cmp.Compare(scores[b], scores[a]), ids.Compare(space.ID(handles[a]), space.ID(handles[b])))
		})
		k := r.IntN(2 + 2*n>>r.IntN(8))
		if round%2 == 0 { // at the edge of the network's room
			k = 64<<r.IntN(7) + 1 - r.IntN(8)
		}
		if got := Rank(dirtied(&temp), &space, handles, scores, k); !slices.Equal(got, want[:min(k, len(want))]) {
			t.Fatalf("round %d: the best %d of %d are %v, want %v", round, k, n, got, want[:min(k, len(want))])
		}
	}
}

func TestIndexNumbersHandlesInOrderOfArrival(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		handles, want := make([]ids.Handle, r.IntN(500)), map[ids.Handle]int{}
		for i := range handles {
			handles[i] = ids.Handle(r.Uint32N(300) * 0x00c0ffee)
		}
		index, numbers := NewIndex(nil, len(handles)), make([]int32, len(handles))
		index.AddAll(handles, numbers)
		for i, h := range handles {
			if _, seen := want[h]; !seen {
				want[h] = len(want)
			}
			if int(numbers[i]) != want[h] || index.Find(h) != want[h] || index.IDs()[want[h]] != h {
				t.Fatalf("handle %d is at %d, found at %d, want %d", h, numbers[i], index.Find(h), want[h])
			}
		}
		if index.Len() != len(want) || index.Find(1) != -1 {
			t.Fatalf("%d handles, want %d; an absent one is at %d", index.Len(), len(want), index.Find(1))
		}
	}
}

func TestFloorLeavesLittleMoreThanIsWanted(t *testing.T) {
	if !simd.Sorts() {
		t.Skip("this processor has no sorting network")
	}
	r, fitted := rand.New(rand.NewPCG(9, 10)), 0
	for range 200 {
		scores := make([]float64, 1300)
		for i := range scores {
			scores[i] = r.Float64() / float64(1+r.IntN(50))
		}
		_, count := findFloor(scores, 250)
		fitted += bit.Of(count >= 250 && count <= 256)
	}
	if fitted < 160 {
		t.Errorf("only %d floors of 200 left from 250 to 256 scores", fitted)
	}
}

func TestUniteKeepsEachIDsRowsInOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(11, 12))
	var kept, temp arena.Arena
	for round := range 100 {
		var inputs []*Batch
		var distinct, all []ids.Handle
		want := map[ids.Handle][]origin{}
		for input := range int32(r.IntN(9)) {
			var handles []ids.Handle
			pool := 1 + r.IntN(300) + 30_000*bit.Of(round < 5)
			for row, number := range r.Perm(pool)[r.IntN(pool/2+2):] {
				h := ids.Handle(number)
				if want[h] == nil {
					distinct = append(distinct, h)
				}
				handles, want[h] = append(handles, h), append(want[h], origin{input: input, row: int32(row)})
			}
			inputs, all = append(inputs, New(nil, handles, make([]float64, len(handles)))), append(all, handles...)
		}
		b, numbers := Unite(dirtied(&kept), dirtied(&temp), 0, inputs)
		if !slices.Equal(b.IDs, distinct) || !slices.Equal(Gather(nil, b.IDs, numbers), all) {
			t.Fatalf("round %d: the ids or their numbers are wrong", round)
		}
		for i, h := range b.IDs {
			var got []origin
			for at := b.union.first[i]; got == nil || at != 0; at = b.union.origins[at].next {
				got = append(got, origin{input: b.union.origins[at].input, row: b.union.origins[at].row})
			}
			if !slices.Equal(got, want[h]) {
				t.Fatalf("round %d: %d came from %v, want %v", round, h, got, want[h])
			}
		}
	}
}

func TestLineageThroughManyDiamondsIsWalkedOnce(t *testing.T) {
	const merges = 200 // 2^200 paths lead back
	b := New(nil, []ids.Handle{7}, []float64{2.5})
	b.SetChannel(0)
	for node := range merges {
		b, _ = Unite(nil, nil, node+1, []*Batch{b, b.Slice(nil, 0, 1)})
	}
	channels := make([][]float64, merges+1)
	column := b.Column(nil, "absent", value.Int, merges+1)
	if !b.Channels(nil, channels, 10) || !slices.Equal(channels[0], []float64{2.5}) || !column.IsNull(0) {
		t.Errorf("got channel %v and column %v", channels[0], column.At(0))
	}
}

func BenchmarkRank(b *testing.B) {
	var dictionary ids.Dictionary
	var space ids.Space
	r, handles, scores := rand.New(rand.NewPCG(5, 6)), make([]ids.Handle, 1<<16), make([]float64, 1<<16)
	for i := range handles {
		handles[i] = dictionary.Add(fmt.Sprint(r.IntN(1e7)))
	}
	space.Reset(dictionary.Snapshot())
	for name, draw := range map[string]func() float64{
		"skewed": func() float64 { return r.Float64() / float64(1+r.IntN(50)) },
		"fused":  func() float64 { return 1 / float64(61+r.IntN(250)) },
	} {
		for i := range scores {
			scores[i] = draw()
		}
		b.Run(name, func(b *testing.B) {
			temp := arena.Get()
			for i := 0; b.Loop(); i = (i + 1500) % 60_000 {
				Rank(temp, &space, handles[i:i+1500], scores[i:i+1500], map[string]int{"skewed": 250, "fused": 1000}[name])
				temp.Reset()
			}
		})
	}
}

func TestRepeatsLeadToEachHandlesFirstRow(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for round := range 200 {
		handles := make([]ids.Handle, r.IntN(1<<r.IntN(12)))
		if round < 3 {
			handles = make([]ids.Handle, math.MaxUint16-1+round)
		}
		first, want := map[ids.Handle]int32{}, []Repeated{}
		for i := range handles {
			handles[i] = ids.Handle(r.IntN(1+2*len(handles)>>(round%6)) << (round % 23))
			if at, seen := first[handles[i]]; seen {
				want = append(want, Repeated{Row: int32(i), First: at})
			} else {
				first[handles[i]] = int32(i)
			}
		}
		got, err := Repeats(dirtied(new(arena.Arena)), handles, func(int) error { return nil })
		if err != nil {
			t.Fatal(err)
		}
		for _, repeats := range [][]Repeated{got, want} {
			slices.SortStableFunc(repeats, func(a, b Repeated) int { return cmp.Compare(a.First, b.First) })
		}
		if !slices.Equal(got, want) {
			t.Fatalf("round %d: %d repeats of %d handles differ from the %d wanted", round, len(got), len(handles), len(want))
		}
	}
}

func TestRepeatsOfManyRowsCanBeStopped(t *testing.T) {
	late := errors.New("late")
	if _, err := Repeats(nil, make([]ids.Handle, 1<<17), func(int) error { return late }); !errors.Is(err, late) {
		t.Errorf("got %v", err)
	}
}
