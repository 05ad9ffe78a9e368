package query

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
)

// Result is the answer to a request, in columns. It borrows from the request's
// view and scratch memory, so it is valid only in the callback that receives it.
type Result struct {
	Outputs  []Output
	Degraded []fault.Error // the optional nodes that failed
	Warnings []string
	Trace    *Trace               // if asked for
	Why      map[string][]Verdict // by id, if asked for
	Size     int                  // of the outputs, as AddSize estimates it

	WhySummary map[string][]string // Why in a sentence for each output
	Logged     *Logged             // nil unless it goes to the served log

	// The engine fills in the rest.
	Release          string
	Variant          string // of an experiment
	Shards, Answered int
	TraceID          string
	Took             time.Duration
}

// Output is the candidates of one output node.
type Output struct {
	Node     string
	IDs      []string
	Scores   []float64
	Channels []Channel
	Fields   []Field
	Short    bool // the node has a limit, and fewer candidates than that
}

// Channel is the scores that one recall node gave, with NaN where it gave none.
type Channel struct {
	Name   string
	Scores []float64
}

// Field is a table field or column of each candidate.
type Field struct {
	Name   string
	Values value.Column
}

// AppendJSON appends the body of a response to POST /v1/query.
func (r *Result) AppendJSON(dst []byte) []byte {
	dst = append(dst, `{"results":{`...)
	for i := range r.Outputs {
		dst = r.Outputs[i].appendJSON(appendKey(dst, r.Outputs[i].Node))
	}
	dst = value.OfString(r.Release).AppendJSON(append(dst, `},"release":`...))
	if r.Variant != "" {
		dst = value.OfString(r.Variant).AppendJSON(append(dst, `,"variant":`...))
	}
	dst = strconv.AppendInt(append(dst, `,"coverage":{"shards":`...), int64(r.Shards), 10)
	dst = strconv.AppendInt(append(dst, `,"answered":`...), int64(r.Answered), 10)
	dst = append(dst, `},"degraded":[`...)
	for i := range r.Degraded {
		cause, _ := json.Marshal(&r.Degraded[i]) // strings cannot fail
		dst = append(separate(dst), cause...)
	}
	dst = value.OfStrings(r.Warnings).AppendJSON(append(dst, `],"warnings":`...))
	if r.Trace != nil {
		trace, _ := json.Marshal(r.Trace) // scores are finite
		dst = append(append(dst, `,"trace":`...), trace...)
	}
	if r.Why != nil {
		why, _ := json.Marshal(r.Why) // strings and ints
		dst = append(append(dst, `,"why":`...), why...)
		summary, _ := json.Marshal(r.WhySummary) // strings
		dst = append(append(dst, `,"why_summary":`...), summary...)
	}
	dst = value.OfString(r.TraceID).AppendJSON(append(dst, `,"trace_id":`...))
	dst = strconv.AppendFloat(append(dst, `,"took_ms":`...), r.Took.Seconds()*1000, 'f', 3, 64)
	return append(dst, '}')
}

func (o *Output) appendJSON(dst []byte) []byte {
	dst = append(dst, '[')
	for i, id := range o.IDs {
		dst = value.OfString(id).AppendJSON(append(separate(dst), `{"id":`...))
		dst = value.OfFloat(o.Scores[i]).AppendJSON(append(dst, `,"score":`...))
		dst = append(dst, `,"channels":{`...)
		for _, channel := range o.Channels {
			if score := channel.Scores[i]; !math.IsNaN(score) {
				dst = value.OfFloat(score).AppendJSON(appendKey(dst, channel.Name))
			}
		}
		if len(o.Fields) > 0 {
			dst = append(dst, `},"fields":{`...)
			for f := range o.Fields {
				dst = o.Fields[f].Values.At(i).AppendJSON(appendKey(dst, o.Fields[f].Name))
			}
		}
		dst = append(dst, "}}"...)
	}
	return append(dst, ']')
}

// separate adds a comma unless an array or object has just begun.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

func appendKey(dst []byte, key string) []byte {
	return append(value.OfString(key).AppendJSON(separate(dst)), ':')
}
