package query

import (
	"strconv"
	"time"

	"github.com/trawl/trawl/internal/base/value"
)

// Logged is what the served log takes of a request, beyond its answer.
type Logged struct {
	Now      time.Time
	Params   []LoggedParam
	Features [][]Field // by output
	Lost     bool      // the features could not be had
}

// LoggedParam is a parameter as the DAG read it.
type LoggedParam struct {
	Name  string
	Value value.Value
}

// AppendLogLine appends the result's line of the served log. dag is the name that the request gave.
func (r *Result) AppendLogLine(dst []byte, dag string) []byte {
	dst = r.Logged.Now.UTC().AppendFormat(append(dst, `{"time":"`...), time.RFC3339Nano)
	dst = value.OfString(r.TraceID).AppendJSON(append(dst, `","trace_id":`...))
	dst = value.OfString(r.Release).AppendJSON(append(dst, `,"release":`...))
	dst = value.OfString(dag).AppendJSON(append(dst, `,"dag":`...))
	if r.Variant != "" {
		dst = value.OfString(r.Variant).AppendJSON(append(dst, `,"variant":`...))
	}
	if len(r.Degraded) > 0 || r.Answered < r.Shards {
		dst = append(dst, `,"degraded":true`...)
	}
	dst = append(dst, `,"params":{`...)
	for _, p := range r.Logged.Params {
		dst = p.Value.AppendJSON(appendKey(dst, p.Name))
	}
	dst = append(dst, `},"results":{`...)
	for i := range r.Outputs {
		dst = r.Outputs[i].appendLogged(appendKey(dst, r.Outputs[i].Node), r.Logged.Features[i])
	}
	return append(dst, "}}"...)
}

func (o *Output) appendLogged(dst []byte, features []Field) []byte {
	dst = append(dst, '[')
	for i, id := range o.IDs {
		dst = value.OfString(id).AppendJSON(append(separate(dst), `{"id":`...))
		dst = strconv.AppendInt(append(dst, `,"position":`...), int64(i+1), 10)
		dst = value.OfFloat(o.Scores[i]).AppendJSON(append(dst, `,"score":`...))
		dst = append(dst, `,"features":{`...)
		for f := range features {
			dst = features[f].Values.At(i).AppendJSON(appendKey(dst, features[f].Name))
		}
		dst = append(dst, "}}"...)
	}
	return append(dst, ']')
}
