// Package codec compares the RPC's encoding of a large page with encoding/json's.
package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/wire"
	"github.com/trawl/trawl/internal/wire/fill"
)

const candidates, rounds = 5000, 7

// Result is the time to encode 5,000 candidates with 20 fields and decode them into new
// structs. It is the CPU time of the whole process, so that garbage collection counts
// and working in parallel earns nothing.
type Result struct{ Ours, JSON time.Duration }

// Ratio is json_ratio.
func (r Result) Ratio() float64 { return float64(r.JSON) / float64(r.Ours) }

// Measure takes the medians of alternating rounds, in a few seconds during which the
// process should do nothing else. It fails unless both ways give back what went in.
func Measure() (Result, error) {
	items := makeItems(candidates)
	result, err := asResult(items)
	if err != nil {
		return Result{}, err
	}
	var ours, theirs []time.Duration
	for range rounds {
		a, errOurs := timed(30, items, func() ([]item, error) { return throughWire(result) })
		b, errJSON := timed(2, items, func() ([]item, error) { return throughJSON(items) })
		if err := errors.Join(errOurs, errJSON); err != nil {
			return Result{}, err
		}
		ours, theirs = append(ours, a), append(theirs, b)
	}
	slices.Sort(ours)
	slices.Sort(theirs)
	return Result{ours[rounds/2], theirs[rounds/2]}, nil
}

// throughWire does what a node and the SDK do, with the copy that a receiver makes.
func throughWire(result *query.Result) (decoded []item, err error) {
	var answer wire.Answer
	for _, reply := range wire.EncodeResult(nil, result) {
		if _, err := answer.Add(reply.Take()); err != nil {
			return nil, err
		}
	}
	err = fill.Structs(answer.Output("page"), &decoded)
	return decoded, err
}

// throughJSON starts from structs, which is encoding/json's fastest way.
func throughJSON(items []item) ([]item, error) {
	text, err := json.Marshal(items)
	if err != nil {
		return nil, err
	}
	decoded := make([]item, 0, len(items))
	err = json.Unmarshal(text, &decoded)
	return decoded, err
}

func timed(repeats int, want []item, roundTrip func() ([]item, error)) (time.Duration, error) {
	runtime.GC()
	var got []item
	began, err := cpuTime()
	for i := 0; i < repeats && err == nil; i++ {
		got, err = roundTrip()
	}
	if err != nil {
		return 0, err
	}
	ended, err := cpuTime()
	if !reflect.DeepEqual(got, want) {
		return 0, fmt.Errorf("the %d candidates that came back differ from the %d sent", len(got), len(want))
	}
	return (ended - began) / time.Duration(repeats), err
}

func cpuTime() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}
