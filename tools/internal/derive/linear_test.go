package derive

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// tastefulLog has users who mostly keep to one of some groups of 20 items, in which the first are the most popular.
func tastefulLog(seed uint64, users, groups, events int) *eventLog {
	random, log := rand.New(rand.NewPCG(seed, 0)), new(eventLog)
	for time := range events {
		user := random.IntN(users)
		group := user % groups
		if random.IntN(5) == 0 {
			group = random.IntN(groups)
		}
		item := 20*group + min(random.IntN(20), random.IntN(20))
		log.events = append(log.events, event{
			log.users.number(strconv.Itoa(user)), log.items.number(strconv.Itoa(item)), int64(time), 1,
		})
	}
	return log
}

func problemOf(t *testing.T, log *eventLog, work float64) *linearProblem {
	met := log.fold()
	train := newTraining(met.byUser, len(met.items), true)
	return newLinearProblem(train, similarItems(t.Context(), train.byUser, len(met.items), measures["cosine"], 100), work)
}

func TestLinearWeightsAreTheLargestOfRidgeRegressions(t *testing.T) {
	const regularisation = 7
	p := problemOf(t, randomLog(1, 40, 75, 500), math.Inf(1))
	p.spareCells = math.MaxInt
	p.fit(t.Context(), 1000) // which must leave nothing wrong behind
	n := len(p.columns)
	x, want := mat.NewDense(p.users, n, nil), mat.NewDense(n, n, nil)
	for item, column := range p.columns {
		for _, c := range column {
			x.Set(int(c.at), item, float64(c.value))
		}
	}
	for target := range n {
		others := mat.DenseCopyOf(x)
		others.SetCol(target, make([]float64, p.users))
		var left mat.Dense
		left.Mul(others.T(), others)
		left.Add(&left, mat.NewDiagDense(n, slices.Repeat([]float64{regularisation}, n)))
		var right, weights mat.VecDense
		right.MulVec(others.T(), x.ColView(target))
		if err := weights.SolveVec(&left, &right); err != nil {
			t.Fatal(err)
		}
		want.SetCol(target, weights.RawVector().Data)
	}
	for item, links := range p.fit(t.Context(), regularisation) {
		row, smallest := want.RawRowView(item), math.Inf(1)
		for _, l := range links {
			if math.Abs(float64(l.weight)-row[l.item]) > 1e-5 {
				t.Fatalf("%d -> %d weighs %v, want %v", item, l.item, l.weight, row[l.item])
			}
			row[l.item], smallest = 0, min(smallest, math.Abs(float64(l.weight)))
		}
		if len(links) < weightsPerUser*len(p.columns[item]) {
			smallest = 0
		}
		if left := max(slices.Max(row), -slices.Min(row)); left > smallest+1e-5 {
			t.Fatalf("%d keeps a weight of size %v, and leaves out one of %v", item, smallest, left)
		}
	}
}

func TestBlocksAreBoundedAndNearTheWholeSolution(t *testing.T) {
	whole := problemOf(t, tastefulLog(2, 1500, 35, 15000), math.Inf(1))
	parted := problemOf(t, tastefulLog(2, 1500, 35, 15000), 0)
	var owned []int32
	for _, b := range parted.blocks {
		if len(b.items) > smallestBlock {
			t.Fatalf("a block has %d items", len(b.items))
		}
		owned = append(owned, b.items[:b.own]...)
	}
	if slices.Sort(owned); len(whole.blocks) != 1 || !slices.Equal(owned, whole.blocks[0].items) {
		t.Fatal("the blocks do not own each item once")
	}
	var missed, total float64
	rough := parted.fit(t.Context(), 50)
	for item, links := range whole.fit(t.Context(), 50) {
		slices.SortFunc(links, func(a, b link) int { return cmp.Compare(b.weight, a.weight) })
		for _, want := range links[:min(len(links), 5)] {
			var got float32
			if at := slices.IndexFunc(rough[item], func(l link) bool { return l.item == want.item }); at >= 0 {
				got = rough[item][at].weight
			}
			missed += math.Abs(float64(got - want.weight))
			total += float64(want.weight)
		}
	}
	if missed > 0.15*total {
		t.Errorf("the largest weights are off by %v of their size", missed/total)
	}
}

func TestKnowingTheCommonItemsChangesNoBlock(t *testing.T) {
	p := problemOf(t, tastefulLog(2, 1500, 35, 15000), 0)
	scratch := make([][]cell, p.users)
	for i, b := range p.blocks {
		n := len(b.items)
		got, want := square{n, make([]float32, n*n)}, square{n, make([]float32, n*n)}
		p.common.fillGram(got, p.columns, b.items, scratch)
		fillGram(want, pick(p.columns, b.items), scratch)
		if !slices.Equal(got.cells, want.cells) {
			t.Errorf("block %d differs", i)
		}
	}
}

func TestATopListMatchesASort(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	for size := 1; size < 40; size++ {
		best := newTopList(size)
		for range 10 {
			var all []scored
			for _, item := range random.Perm(random.IntN(200)) {
				all = append(all, scored{int32(item), float64(random.IntN(20) - 15)})
				best.offer(all[len(all)-1])
			}
			slices.SortFunc(all, bestFirst)
			if got, want := best.take(), all[:min(size, len(all))]; !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	}
}

func fitted(t *testing.T, log *eventLog, timeColumn string) *feed {
	t.Helper()
	o := Options{Time: timeColumn, Similarity: DefaultSimilarity, Neighbours: DefaultNeighbours}
	f, err := fitFeed(t.Context(), o, log.fold(), new(Report))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestTheFeedIsTheSameWhateverTheCoresAndRowOrder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var feeds []*feed
	for _, cores := range []int{1, 5} {
		runtime.GOMAXPROCS(cores)
		log := tastefulLog(4, 100, 6, 1200)
		rand.New(rand.NewPCG(uint64(cores), 0)).Shuffle(len(log.events), reflect.Swapper(log.events))
		feeds = append(feeds, fitted(t, log, "time"))
	}
	if !reflect.DeepEqual(feeds[0], feeds[1]) {
		t.Errorf("the feeds differ: %+v and %+v", feeds[0].tuning, feeds[1].tuning)
	}
}

func TestTheSplitSuitsTheLog(t *testing.T) {
	for _, c := range []struct {
		name, timeColumn, want string
		users                  int
		order                  func(event) int64
	}{
		{"with times", "time", splitByTime, 100, func(e event) int64 { return e.time }},
		{"all at one time", "time", splitRandom, 100, func(event) int64 { return 7 }},
		{"in order of time", "", splitByTime, 100, func(e event) int64 { return e.time }},
		{"sorted by user", "", splitRandom, 100, func(e event) int64 { return int64(e.user)<<20 + e.time }},
		{"sorted by item", "", splitRandom, 100, func(e event) int64 { return int64(e.item)<<20 + e.time }},
		{"too small", "time", "", 12, func(e event) int64 { return e.time }},
	} {
		log := tastefulLog(5, c.users, 6, 12*c.users)
		for i, e := range log.events {
			log.events[i].time = c.order(e)
		}
		got := fitted(t, log, c.timeColumn).tuning
		if got.Split != c.want || got.Recall < 1.5*got.TrendingRecall || (got.Recall == 0) != (c.want == "") {
			t.Errorf("%s: %+v", c.name, got)
		}
		if c.want == splitRandom && (got.Decay != 0 || got.TrendPower != 0) {
			t.Errorf("%s: an order that means nothing counts: %+v", c.name, got)
		}
	}
}

func TestShuffledRowsAreNotTakenForAnOrderInTime(t *testing.T) {
	if got := fitted(t, tastefulLog(8, 400, 10, 4000), "").tuning; got.HalfLife != 0 || got.TrendPower != 0 {
		t.Errorf("%+v", got)
	}
}

func TestTuningFindsThatOnlyTheLatestItemsTell(t *testing.T) {
	for _, timeColumn := range []string{"time", ""} {
		if got := fitted(t, fickleLog(), timeColumn).tuning; got.Decay < 0.75 {
			t.Errorf("--time %q: %+v", timeColumn, got)
		}
	}
}

func fickleLog() *eventLog {
	random, log := rand.New(rand.NewPCG(6, 0)), new(eventLog)
	for user := range 300 {
		var group int
		for time := range 20 {
			if time%7 == 0 { // the user's taste changes
				group = random.IntN(12)
			}
			log.events = append(log.events, event{
				log.users.number(strconv.Itoa(user)), log.items.number(fmt.Sprint(group, "-", random.IntN(15))), int64(time), 1,
			})
		}
	}
	return log
}
