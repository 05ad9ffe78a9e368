package derive

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// tuner changes one setting at a time, and keeps the changes that improve the pages of a split.
type tuner struct {
	simulation
	ctx     context.Context
	wanted  [][]int32
	problem *linearProblem
	fits    map[float64][][]link  // by regularisation
	fadings map[float64][]float64 // by half-life
	ranFor  [channels]Settings    // the part of the settings that each channel's lists were made with

	best     Settings
	verdicts []float64 // on each user's page under best
}

// tune chooses the settings. It sees only the events that the sources are made from, so never the holdout.
func tune(ctx context.Context, met *interactions, whole *training, o Options) (Tuning, []int32) {
	timed := o.Time != ""
	part := newSplit(met, whole, timed)
	if part == nil {
		return Tuning{Settings: defaultSettings(whole, true)}, nil
	}
	t := newTuner(ctx, part, o)
	ordered := part.kind == splitByTime
	t.best = defaultSettings(part.train, ordered)
	t.verdicts, _ = t.judge(t.best)
	if ordered && !timed {
		t.doubtOrder()
	}
	t.search(ordered)
	chosen := Tuning{Settings: t.best, Split: part.kind, Users: len(part.users)}
	_, chosen.Recall = t.judge(t.best)
	t.slotsAfter = math.MaxInt64
	_, chosen.TrendingRecall = t.judge(Settings{HalfLife: t.best.HalfLife, Weights: Weights{Trending: 1}})
	if timed && !ordered { // a random split says nothing about time
		chosen.HalfLife = defaultSettings(whole, true).HalfLife
	}
	return chosen, part.users
}

func newTuner(ctx context.Context, part *split, o Options) *tuner {
	t := &tuner{
		simulation: simulation{train: part.train, seen: part.seen, users: part.users},
		ctx:        ctx, wanted: part.wanted, fits: map[float64][][]link{}, fadings: map[float64][]float64{},
	}
	t.slotsAfter = t.train.slotsAfter(o.Time != "" && part.kind == splitByTime)
	t.similar = similarItems(ctx, t.train.byUser, len(t.train.byItem), measures[o.Similarity], o.Neighbours)
	t.problem = newLinearProblem(t.train, t.similar, linearWork(t.train)/16)
	t.problem.spareCells = 64 << 20
	_, t.vectors = factorise(ctx, t.train, trialSweeps)
	return t
}

// doubtOrder starts from settings that ignore the order of the rows, unless it tells: they may have been shuffled.
func (t *tuner) doubtOrder() {
	unordered := defaultSettings(t.train, false)
	if verdicts, _ := t.judge(unordered); !surelyBetter(t.verdicts, verdicts) {
		t.best, t.verdicts = unordered, verdicts
	}
}

func (t *tuner) search(ordered bool) {
	trendingWeight := func() {
		t.climb(func(s *Settings) *float64 { return &s.Weights.Trending }, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
	}
	if ordered {
		t.climb(func(s *Settings) *float64 { return &s.TrendPower }, 0, 0.25, 0.5, 0.75, 1, 1.25, 1.5)
		if t.best.HalfLife > 0 {
			t.climb(func(s *Settings) *float64 { return &s.HalfLife }, 0.003, 0.006, 0.0125, 0.025, 0.05, 0.1, 0.2, 0.5)
		}
		t.climb(func(s *Settings) *float64 { return &s.Decay }, 0, 0.25, 0.5, 0.75, 1, 1.5)
	}
	trendingWeight()
	r := t.best.Regularisation
	t.climb(func(s *Settings) *float64 { return &s.Regularisation }, r/16, r/6, r/2.5, r, 2.5*r, 6*r, 16*r)
	t.climb(func(s *Settings) *float64 { return &s.PopularityPower }, -0.45, -0.3, -0.15, 0, 0.15, 0.3)
	powers := []float64{0, 0.5, 1}
	if t.train.weighted { // weights that the user gave always count
		powers = powers[1:]
	}
	t.climb(func(s *Settings) *float64 { return &s.WeightPower }, powers...)
	weights := []float64{0, 0.1, 0.25, 0.5, 1, 2, 4}
	t.climb(func(s *Settings) *float64 { return &s.Weights.Related }, weights...)
	t.climb(func(s *Settings) *float64 { return &s.Weights.Near }, weights...)
	if ordered {
		t.climb(func(s *Settings) *float64 { return &s.Weights.Latest }, weights...)
	}
	trendingWeight()
}

// climb moves a setting to the best of some ascending values, among which it starts. It goes on in a direction
// while the pages improve, and stays where it is unless they improve by more than chance would give.
func (t *tuner) climb(setting func(*Settings) *float64, values ...float64) {
	start, before := t.best, t.verdicts
	for _, step := range []int{1, -1} {
		previous := stat.Mean(before, nil)
		for at := slices.Index(values, *setting(&start)) + step; at >= 0 && at < len(values); at += step {
			if t.ctx.Err() != nil {
				return
			}
			s := start
			*setting(&s) = values[at]
			verdicts, _ := t.judge(s)
			mean := stat.Mean(verdicts, nil)
			if mean <= previous {
				break
			}
			previous = mean
			if surelyBetter(verdicts, before) {
				t.best, t.verdicts = s, verdicts
			}
		}
		if t.best != start {
			return
		}
	}
}

// surelyBetter reports whether the users gain more, on average, than the standard error of that gain.
func surelyBetter(after, before []float64) bool {
	gains := make([]float64, len(after))
	for i := range gains {
		gains[i] = after[i] - before[i]
	}
	mean, deviation := stat.MeanStdDev(gains, nil)
	return mean > stat.StdErr(deviation, float64(len(gains)))
}

// judge gives each user's page the sum of its recall and its NDCG, and also returns the mean recall.
func (t *tuner) judge(s Settings) (verdicts []float64, recall float64) {
	for c, weight := range s.Weights.byChannel() {
		if weight > 0 || channel(c) == latest {
			t.refresh(channel(c), s)
		}
	}
	verdicts, recalls := make([]float64, len(t.users)), make([]float64, len(t.users))
	t.pages(s, func(i int, page []scored) {
		var gain, ideal float64
		for position := range pageSize {
			discount := 1 / math.Log2(float64(position+2))
			if position < len(t.wanted[i]) {
				ideal += discount
			}
			if position < len(page) && slices.Contains(t.wanted[i], page[position].item) {
				gain += discount
				recalls[i] += 1 / float64(len(t.wanted[i]))
			}
		}
		verdicts[i] = recalls[i] + gain/ideal
	})
	return verdicts, stat.Mean(recalls, nil)
}

// refresh runs a channel, unless its lists were made with the same settings.
func (t *tuner) refresh(c channel, s Settings) {
	var used Settings
	switch c {
	case linear:
		used = s
		used.Weights = Weights{}
	case related, near:
		used.Decay, used.WeightPower = s.Decay, s.WeightPower
	case trending:
		used.HalfLife = s.HalfLife
	}
	if t.lists[c] != nil && t.ranFor[c] == used {
		return
	}
	switch c {
	case linear:
		t.linear = t.fit(s.Regularisation)
		t.boosts = boosts(t.faded(0), t.faded(s.HalfLife), s)
	case trending:
		t.trending = ranked(t.faded(s.HalfLife))
	}
	t.run(c, s)
	t.ranFor[c] = used
}

// fit keeps only the best model beside the one asked for, as each is large.
func (t *tuner) fit(regularisation float64) [][]link {
	if t.fits[regularisation] == nil {
		t.fits = map[float64][][]link{t.best.Regularisation: t.fits[t.best.Regularisation]}
		t.fits[regularisation] = t.problem.fit(t.ctx, regularisation)
	}
	return t.fits[regularisation]
}

func (t *tuner) faded(halfLife float64) []float64 {
	if t.fadings[halfLife] == nil {
		t.fadings[halfLife] = t.train.faded(halfLife)
	}
	return t.fadings[halfLife]
}
