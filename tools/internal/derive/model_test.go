package derive

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// randomLog has two groups of users, the even and the odd, who mostly keep to items of their own parity.
func randomLog(seed uint64, users, items, events int) *eventLog {
	random, log := rand.New(rand.NewPCG(seed, 0)), new(eventLog)
	for range events {
		user, item := random.IntN(users), random.IntN(items)
		if random.IntN(20) > 0 {
			item = item&^1 | user&1
		}
		log.events = append(log.events, event{
			user: log.users.number(strconv.Itoa(user)), item: log.items.number(strconv.Itoa(item)),
			time: random.Int64N(100), weight: float64(random.IntN(5) - 1),
		})
	}
	return log
}

func TestFoldingSumsWeightsAndKeepsTheLatestTime(t *testing.T) {
	log := randomLog(1, 20, 30, 900)
	want, got := map[[2]string]event{}, map[[2]string]event{}
	for _, e := range log.events {
		pair := [2]string{log.users.ids[e.user], log.items.ids[e.item]}
		want[pair] = event{time: max(want[pair].time, e.time), weight: want[pair].weight + e.weight}
	}
	met := log.fold()
	for user, row := range met.byUser {
		if !slices.IsSortedFunc(row, func(a, b event) int { return int(b.time - a.time) }) {
			t.Errorf("user %s is not latest first", met.users[user])
		}
		for _, e := range row {
			got[[2]string{met.users[user], met.items[e.item]}] = event{time: e.time, weight: e.weight}
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// plainNeighbours compares an item's set of users with every other item's.
func plainNeighbours(usersOf []map[int32]bool, item int, similarity string) (list []scored) {
	for other, theirs := range usersOf {
		both := 0.0
		for user := range usersOf[item] {
			if theirs[user] {
				both++
			}
		}
		a, b := float64(len(usersOf[item])), float64(len(theirs))
		if both > 0 && other != item {
			list = append(list, scored{
				int32(other),
				map[string]float64{"cosine": both / math.Sqrt(a*b), "jaccard": both / (a + b - both)}[similarity],
			})
		}
	}
	slices.SortFunc(list, bestFirst)
	return list
}

func TestSimilarMatchesSetsOfUsers(t *testing.T) {
	for seed := range uint64(20) {
		met := randomLog(seed, 30, 60, 50+30*int(seed)).fold()
		usersOf := make([]map[int32]bool, len(met.items))
		for item := range usersOf {
			usersOf[item] = map[int32]bool{}
		}
		for _, e := range slices.Concat(met.byUser...) {
			if e.weight > 0 {
				usersOf[e.item][e.user] = true
			}
		}
		for name, rate := range measures {
			neighbours := []int{1, 3, 10, math.MaxInt}[seed%4]
			for item, got := range similarItems(t.Context(), met.byUser.liked(), len(met.items), rate, neighbours) {
				want := plainNeighbours(usersOf, item, name)
				want = want[:min(len(want), neighbours)]
				if !slices.Equal(got, want) {
					t.Fatalf("seed %d, %s, item %d: got %v, want %v", seed, name, item, got, want)
				}
			}
		}
	}
}

func TestOnlyAHeavyUsersLatestItemsAreSimilar(t *testing.T) {
	log := new(eventLog)
	for item := range mostItemsPerUser + 3 {
		log.events = append(log.events, event{
			log.users.number("crawler"), log.items.number(strconv.Itoa(item)), int64(item), 1,
		})
	}
	met := log.fold()
	c := newCooccurrence(met.byUser, len(met.items))
	for item, users := range c.usersOf {
		if counted := len(users) == 1; counted != (item >= 3) {
			t.Fatalf("item %d has the users %v", item, users)
		}
	}
}

func TestRepeatedStepsReachTheLeastSquaresSolution(t *testing.T) {
	met := randomLog(3, 10, 80, 300).fold()
	train := newTraining(met.byUser, len(met.items), true)
	rows, random := train.byUser, rand.New(rand.NewPCG(4, 0))
	users, items := make(vectors, len(rows)*dimensions), make(vectors, len(met.items)*dimensions)
	for i := range items {
		items[i] = 0.1 * random.NormFloat64()
	}
	fit := newFitting(train)
	for range 30 {
		fit.side(users, items, rows, itemOf)
	}
	y := mat.NewDense(len(met.items), dimensions, items)
	for user, row := range rows {
		confidence, target := slices.Repeat([]float64{1}, len(met.items)), make([]float64, len(met.items))
		for _, e := range row {
			confidence[e.item] += fit.gain(e)
			target[e.item] = confidence[e.item]
		}
		var left mat.Dense
		left.Product(y.T(), mat.NewDiagDense(len(confidence), confidence), y)
		left.Add(&left, mat.NewDiagDense(dimensions, slices.Repeat([]float64{fit.regularisation}, dimensions)))
		var right, want mat.VecDense
		right.MulVec(y.T(), mat.NewVecDense(len(target), target))
		if err := want.SolveVec(&left, &right); err != nil {
			t.Fatal(err)
		}
		if !floats.EqualApprox(users.at(user), want.RawVector().Data, 1e-6) {
			t.Fatalf("user %d: got %v, want %v", user, users.at(user), want.RawVector().Data)
		}
	}
}

func TestVectorsFindTheGroupsWhateverTheCoresAndRowOrder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var first string
	for _, cores := range []int{1, 5} {
		runtime.GOMAXPROCS(cores)
		log := randomLog(5, 100, 60, 2500)
		rand.New(rand.NewPCG(uint64(cores), 0)).Shuffle(len(log.events), reflect.Swapper(log.events))
		met := log.fold()
		liked := met.byUser.liked()
		users, items := factorise(t.Context(), newTraining(met.byUser, len(met.items), true), sweeps)
		if got := fmt.Sprint(users, items); first == "" {
			first = got
		} else if got != first {
			t.Error("the vectors changed")
		}
		var unseen [2]float64 // the predictions for the user's own parity, and for the other
		for user, row := range liked {
			for item := range met.items {
				if !slices.ContainsFunc(row, func(e event) bool { return int(e.item) == item }) {
					unseen[(user+item)%2] += floats.Dot(users.at(user), items.at(item))
				}
			}
		}
		if unseen[0] < 3*math.Abs(unseen[1]) {
			t.Errorf("the predictions add up to %v", unseen)
		}
	}
}

func TestRecentPopularityFavoursLateEvents(t *testing.T) {
	log := new(eventLog)
	for user, item := range []string{"old", "old", "old", "new", "new"} {
		log.events = append(log.events, event{
			log.users.number(strconv.Itoa(user)), log.items.number(item), int64(user), 1,
		})
	}
	met := log.fold()
	if all := ranked(usersOfEach(met.byUser, 2)); met.items[all[0].item] != "old" || all[0].score != 3 ||
		all[1].score != 2 {
		t.Errorf("all: %v", all)
	}
	// A fifth of the log follows the second-last event: four halvings.
	if recent := ranked(newTraining(met.byUser, 2, false).faded(0.05)); met.items[recent[0].item] != "new" ||
		math.Abs(recent[0].score-1.0625) > 1e-6 {
		t.Errorf("recent: %v", recent)
	}
}
