package wire

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire/fb"
)

// The slots of a QueryRequest.
const (
	requestStored = iota
	requestDAG
	requestParams
	requestJSONParams
	requestTimeout
	requestCallerTimeout
	requestNow
	requestPartial
	requestDebug
	requestWhy
	requestVariant
)

// EncodeQuery writes a QueryRequest. callerTimeout is how long the caller will wait, or 0.
func EncodeQuery(r *query.Request, callerTimeout time.Duration) ([]byte, error) {
	b := NewBuilder()
	params, jsonParams, err := b.putParams(r.Params)
	if err != nil {
		b.Release()
		return nil, err
	}
	stored := b.PutString(r.Name)
	dag := b.PutString(r.DAG)
	why := b.PutStrings(r.Why)
	variant := b.PutString(r.Variant)
	fb.QueryRequestStart(b.Builder)
	fb.QueryRequestAddTimeoutNs(b.Builder, int64(r.Timeout))
	fb.QueryRequestAddPatienceNs(b.Builder, int64(callerTimeout))
	if !r.Now.IsZero() {
		fb.QueryRequestAddNow(b.Builder, r.Now.UnixMicro())
	}
	if r.Debug != nil {
		fb.QueryRequestAddDebug(b.Builder, uint32(min(r.Debug.Candidates, math.MaxInt32)))
	}
	fb.QueryRequestAddStored(b.Builder, stored)
	fb.QueryRequestAddDag(b.Builder, dag)
	fb.QueryRequestAddParams(b.Builder, params)
	fb.QueryRequestAddJsonParams(b.Builder, jsonParams)
	fb.QueryRequestAddWhy(b.Builder, why)
	fb.QueryRequestAddVariant(b.Builder, variant)
	fb.QueryRequestAddPartial(b.Builder, r.Partial)
	b.Finish(fb.QueryRequestEnd(b.Builder))
	return b.Take(), nil
}

// putParams writes plain values as columns, and the rest as one JSON object.
func (b *Builder) putParams(params map[string]any) (columns, object Offset, err error) {
	plain := make([]Offset, 0, 8)
	var rest map[string]json.RawMessage
	for name, given := range params {
		if v, ok := plainValue(given); ok {
			plain = append(plain, b.PutValue(name, v))
			continue
		}
		if rest == nil {
			rest = map[string]json.RawMessage{}
		}
		if rest[name], err = json.Marshal(given); err != nil {
			return 0, 0, fault.Bad("parameter %q: %v", name, err)
		}
	}
	if rest != nil {
		text, _ := json.Marshal(rest) // each part is JSON already
		object = b.CreateByteString(text)
	}
	return b.PutEach(len(plain), func(i int) Offset { return plain[i] }), object, nil
}

func plainValue(given any) (value.Value, bool) {
	switch given := given.(type) {
	case json.RawMessage:
		return value.Value{}, false
	case []any:
		if slices.Contains(given, nil) { // a column would drop it, and its place matters in an after
			return value.Value{}, false
		}
	case []float64:
		return value.OfFloats(given), true
	case []float32:
		wide := make([]float64, len(given))
		for i, f := range given {
			wide[i] = float64(f)
		}
		return value.OfFloats(wide), true
	}
	v, err := value.Of(given)
	return v, err == nil
}

// DecodeQuery reads a QueryRequest, which borrows from the message.
func DecodeQuery(message []byte) (r *query.Request, callerTimeout time.Duration, err error) {
	r = new(query.Request)
	callerTimeout, err = ReadQuery(Root(message), r)
	return r, callerTimeout, err
}

// ReadQuery is DecodeQuery into a request, whose map of parameters it empties and uses again.
func ReadQuery(t Table, r *query.Request) (callerTimeout time.Duration, err error) {
	if r.Params == nil {
		r.Params = map[string]any{}
	}
	clear(r.Params)
	*r = query.Request{
		Params: r.Params,
		Name:   t.String(requestStored), Timeout: Scalar[time.Duration](t, requestTimeout),
		DAG:     strings.Clone(t.String(requestDAG)), // the plan cache keeps it, and should not keep the message
		Partial: t.Bool(requestPartial), Why: t.Strings(requestWhy), Variant: t.String(requestVariant),
	}
	if t.Has(requestNow) {
		r.Now = time.UnixMicro(Scalar[int64](t, requestNow))
	}
	if t.Has(requestDebug) {
		r.Debug = &query.Debug{Candidates: int(Scalar[uint32](t, requestDebug))}
	}
	callerTimeout = Scalar[time.Duration](t, requestCallerTimeout)
	err = readParams(t, r.Params)
	switch {
	case t.Err() != nil:
		err = t.Err()
	case (r.Name == "") == (r.DAG == ""):
		err = fault.Bad("the request needs a stored DAG's name or a DAG, and not both")
	case r.Timeout < 0 || callerTimeout < 0:
		err = fault.Bad("the request's timeout is below 0")
	}
	return callerTimeout, err
}

func readParams(t Table, params map[string]any) (err error) {
	if text := Vector[byte](t, requestJSONParams); text != nil {
		var decoded map[string]any
		if err := query.DecodeJSON(text, &decoded); err != nil {
			return fault.Bad("json_params: %v", err)
		}
		maps.Copy(params, decoded)
	}
	t.Each(requestParams, func(t Table) {
		if c := ReadColumn(t); t.Require(c.Len == 1) && err == nil {
			err = addParam(params, c.Name, c.At(nil, 0))
		}
	})
	return err
}

func addParam(params map[string]any, name string, v value.Value) error {
	if _, twice := params[name]; twice {
		return fault.Bad("the parameter %.200q is given twice", name)
	}
	if notFinite(v.Float()) || slices.ContainsFunc(v.Floats(), notFinite) {
		return fault.Bad("parameter %.200q: a number is not finite", name)
	}
	params[name] = v
	return nil
}

func notFinite(f float64) bool { return math.IsNaN(f) || math.IsInf(f, 0) }
