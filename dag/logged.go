package dag

import (
	"math/rand/v2"
	"time"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/query"
)

// picksForLog reports whether a request for a DAG with a log goes into it. Questions that people put are no traffic.
func (r *Runner) picksForLog(request *query.Request, sample float64) bool {
	return r.logs && request.OnlyRunsStored() && rand.Float64() < sample
}

// logged gathers what the served log needs beyond the answer.
func logged(x *op.Context, r *run) *query.Logged {
	l := &query.Logged{Now: time.UnixMicro(r.Now), Lost: r.FeaturesLost.Load()}
	for _, p := range r.plan.Log.Params {
		l.Params = append(l.Params, query.LoggedParam{Name: p.Name, Value: r.Params[p.Index]})
	}
	for _, out := range r.plan.Outputs {
		b := r.Outputs[out.Last.Index]
		if b.Len()*len(out.Features) > r.Limits.Entries {
			l.Lost = true
			break
		}
		features := fieldKind.Make(x.Arena, len(out.Features))
		for i, f := range out.Features {
			features[i] = query.Field{Name: f.Name, Values: x.Column(b, f.Column, f.Type)}
		}
		l.Features = append(l.Features, features)
	}
	return l
}
