package derive

import (
	"context"
	"fmt"
)

// feed is the models of a whole log, and the numbers with which the DAG uses them.
type feed struct {
	models
	userVectors vectors
	multipliers [channels]float64
	unit        float64
	tuning      Tuning
}

// linearWork is the multiplications that the linear model may take. It grows with the log
// as the cost of the vectors does, and goes by no clock, so that the result is the same on any machine.
func linearWork(t *training) float64 { return 40e3*float64(t.pairs) + 150e3*t.byItem.filled() }

// fitFeed chooses the settings on a part of the log, and then learns from all of it.
func fitFeed(ctx context.Context, o Options, met *interactions, report *Report) (*feed, error) {
	whole := newTraining(met.byUser, len(met.items), o.Weight != "")
	if whole.pairs == 0 {
		return nil, fmt.Errorf("no user has an item whose %s adds up to more than 0", o.Weight)
	}
	if len(whole.crawlers) > 0 {
		first := whole.crawlers[0]
		report.note("%d of the users, such as %q with %d items, look like crawlers; the feed does not learn from them",
			len(whole.crawlers), met.users[first], len(met.byUser[first]))
	}
	o.step("choosing the settings")
	tuning, users := tune(ctx, met, whole, o)
	met.events = nil
	f := &feed{tuning: tuning, unit: whole.unit}
	f.slotsAfter = whole.slotsAfter(o.Time != "")

	o.step("finding similar items")
	f.similar = similarItems(ctx, whole.byUser, len(met.items), measures[o.Similarity], o.Neighbours)
	o.step("fitting the linear model")
	f.linear = newLinearProblem(whole, f.similar, linearWork(whole)).fit(ctx, tuning.Regularisation)
	recent := whole.faded(tuning.HalfLife)
	f.boosts, f.trending = boosts(whole.faded(0), recent, tuning.Settings), ranked(recent)
	o.step("fitting vectors")
	f.userVectors, f.vectors = factorise(ctx, whole, sweeps)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f.calibrate(whole, met.byUser, users)
	return f, nil
}

// calibrate measures the scale of each channel's scores for the users that were judged, or else for any.
func (f *feed) calibrate(whole *training, seen matrix, users []int32) {
	const enough = 300
	if users == nil {
		for user := range seen {
			users = append(users, int32(user))
		}
	}
	m := simulation{models: f.models, train: whole, seen: seen, users: sample(users, enough)}
	for c, weight := range f.tuning.Weights.byChannel() {
		if weight > 0 {
			m.run(channel(c), f.tuning.Settings)
		}
	}
	f.multipliers = m.multipliers(f.tuning.Weights)
}
