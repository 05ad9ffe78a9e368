package eval

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Estimate is a mean over users, with its 95% confidence interval.
type Estimate struct {
	Mean float64 `json:"mean"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// estimate gives Student's t interval for values from least to 1. With one value, that whole range is all it knows.
func estimate(values []float64, least float64) Estimate {
	n := float64(len(values))
	mean, deviation := stat.MeanStdDev(values, nil)
	if n < 2 {
		return Estimate{mean, least, 1}
	}
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * deviation / math.Sqrt(n)
	return Estimate{mean, max(least, mean-margin), min(1, mean+margin)}
}

// Compare adds a base, measured on the same holdout with the same history, and the differences from it.
// They are taken user by user, which cancels how easy each user is to predict.
func (r *Report) Compare(base *Report) {
	r.Base = base
	r.Difference = map[string]Estimate{}
	for name, values := range r.byUser {
		r.Difference[name] = estimate(floats.SubTo(make([]float64, len(values)), values, base.byUser[name]), -1)
	}
}
