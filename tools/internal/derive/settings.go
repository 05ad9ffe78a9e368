package derive

import "math"

// Settings are what derive chooses for a log.
type Settings struct {
	Regularisation  float64 `json:"regularisation"`   // λ of the linear model
	HalfLife        float64 `json:"half_life"`        // of what is trending, as a share of the log; 0 for none
	TrendPower      float64 `json:"trend_power"`      // of an item's trend, by which its linear score is multiplied
	PopularityPower float64 `json:"popularity_power"` // the same for its number of users
	Decay           float64 `json:"decay"`            // the nth latest item of a history counts n^-Decay
	WeightPower     float64 `json:"weight_power"`     // and its gain to this power
	Weights         Weights `json:"weights"`
}

// Weights say how much each channel counts.
type Weights struct {
	Linear   float64 `json:"linear"`
	Related  float64 `json:"related"`
	Near     float64 `json:"near"`
	Latest   float64 `json:"latest"`
	Trending float64 `json:"trending"`
}

func (w Weights) byChannel() [channels]float64 {
	return [channels]float64{linear: w.Linear, related: w.Related, near: w.Near, latest: w.Latest, trending: w.Trending}
}

// defaultSettings are where the search starts. ordered says that later events in the log are later in fact.
func defaultSettings(t *training, ordered bool) Settings {
	s := Settings{Weights: Weights{Linear: 1, Trending: 0.1}}
	// The noise in XᵀX grows with the number of pairs in a row and in a column.
	s.Regularisation = max(1, math.Round(5*float64(t.pairs)/math.Sqrt(t.byUser.filled()*t.byItem.filled())))
	if t.weighted {
		s.WeightPower = 0.5
	}
	if ordered {
		s.HalfLife, s.TrendPower, s.Decay = 0.05, 0.5, 0.25
	}
	return s
}

// Tuning is what was chosen, and on what evidence.
type Tuning struct {
	Settings

	// Split is what was hidden to choose by: the "latest" events or "random" ones. It is empty if the log is too small.
	Split          string  `json:"split"`
	Users          int     `json:"users"`           // who were judged
	Recall         float64 `json:"recall"`          // at 20, of the feed
	TrendingRecall float64 `json:"trending_recall"` // and of what is trending alone
}
