package eval

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source"
)

// Holdout is what users went on to have.
type Holdout struct {
	Items map[string]map[string]int64 // by user and item, when that last was, in microseconds
	Start time.Time                   // of the earliest event; zero if none has a time
}

const noTime = math.MinInt64

// ReadHoldout reads files with the columns user and item. If timed, it also reads time, where they have that.
func ReadHoldout(ctx context.Context, in source.Input, timed bool) (Holdout, source.Report, error) {
	holdout := Holdout{Items: map[string]map[string]int64{}}
	columns := []source.Column{
		{Name: "user", Role: source.ID, Type: value.String},
		{Name: "item", Role: source.ID, Type: value.String},
	}
	if timed {
		columns = append(columns, source.Column{Name: "time", Type: value.Time, Optional: true})
	}
	report, err := in.Records(ctx, columns, func(r *source.Record) error {
		user, item := unescapeID(r.Values[0].Str()), unescapeID(r.Values[1].Str())
		if user == "" || item == "" {
			return fmt.Errorf("%s: a held-out event needs both a user and an item", r.Origin)
		}
		micros := int64(noTime)
		if timed && !r.Values[2].IsNull() {
			micros = r.Values[2].Int()
		}
		holdout.add(user, item, micros)
		return nil
	})
	if err == nil && len(holdout.Items) == 0 {
		err = errors.New("the holdout has no rows")
	}
	return holdout, report, err
}

func (h *Holdout) add(user, item string, micros int64) {
	if h.Items[user] == nil {
		h.Items[strings.Clone(user)] = map[string]int64{}
	}
	if last, had := h.Items[user][item]; !had || last < micros {
		h.Items[user][strings.Clone(item)] = micros
	}
	if micros != noTime && (h.Start.IsZero() || micros < h.Start.UnixMicro()) {
		h.Start = time.UnixMicro(micros).UTC()
	}
}

// leaked reports whether an entry of a user's history is one of their held-out events, by its item and time.
// The cut may fall among the events of the first moment, so those tell nothing.
func (h *Holdout) leaked(user, item string, score float64) bool {
	micros, held := h.Items[user][item]
	return held && micros != noTime && micros > h.Start.UnixMicro() && value.Seconds(micros) == score
}
