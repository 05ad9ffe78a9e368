package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/format"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/testutil/testenv"
	"github.com/trawl/trawl/internal/wire/fb"
)

func randomValue(r *rand.Rand, t value.Type) value.Value {
	n, text := r.IntN(3), strings.Repeat("é", r.IntN(4))
	return []value.Value{
		{}, value.OfBool(n == 0), value.OfInt(int64(r.Uint64())), value.OfFloat(r.NormFloat64()), value.OfTime(r.Int64N(1e15)),
		value.OfString(text), value.OfString(text), value.OfStrings([]string{text, "b"}[:n]),
		value.OfInts([]int64{r.Int64(), -1}[:n]), value.OfFloats([]float64{r.Float64(), 2}[:n]), value.EmptyList(),
	}[t]
}

// randomResult has an output of each size, with a field of each type.
func randomResult(r *rand.Rand, sizes ...int) *query.Result {
	result := &query.Result{
		Release: "000003", Shards: 2, Answered: 1, TraceID: "abc", Took: time.Millisecond, Warnings: []string{"dropped"},
		Degraded: []fault.Error{{Code: fault.Timeout, Message: "late", Node: "near"}},
		Trace:    &query.Trace{Nodes: []query.NodeTrace{{ID: "a"}}}, Why: map[string][]query.Verdict{"x": {{Node: "a"}}},
	}
	for i, n := range sizes {
		o := query.Output{Node: fmt.Sprint("out", i), Channels: []query.Channel{{Name: "near"}}}
		for row := range n {
			o.IDs, o.Scores = append(o.IDs, fmt.Sprint(row)), append(o.Scores, r.Float64())
			o.Channels[0].Scores = append(o.Channels[0].Scores, []float64{math.NaN(), r.Float64()}[r.IntN(2)])
		}
		for t := range value.Empty + 1 {
			column, nulls := value.NewColumn(nil, t, n), r.IntN(2) == 0
			for row := range n {
				column.Set(row, randomValue(r, t))
				column.Null[row] = nulls && r.IntN(4) == 0
			}
			o.Fields = append(o.Fields, query.Field{Name: t.String(), Values: column})
		}
		result.Outputs = append(result.Outputs, o)
	}
	return result
}

// asResult reads every value of an answer.
func asResult(a *Answer) *query.Result {
	r := &query.Result{
		Release: a.Release, Shards: a.Shards, Answered: a.Answered, TraceID: a.TraceID, Took: a.Took, Warnings: a.Warnings, Degraded: a.Degraded,
	}
	for _, c := range a.Chunks {
		o := query.Output{Node: c.Node, IDs: c.IDs.Values(nil).Strings, Scores: c.Scores}
		for _, channel := range c.Channels {
			scores := make([]float64, c.IDs.Len)
			for i := range scores {
				scores[i] = math.NaN()
			}
			for i, row := range channel.Rows {
				scores[row] = channel.Scores[i]
			}
			o.Channels = append(o.Channels, query.Channel{Name: channel.Name, Scores: scores})
		}
		for _, f := range c.Fields {
			o.Fields = append(o.Fields, query.Field{Name: f.Name, Values: f.Values(nil)})
		}
		r.Outputs = append(r.Outputs, o)
	}
	return r
}

func TestResultsComeBackWhole(t *testing.T) {
	for seed, sizes := range [][]int{{0}, {1}, {100, 0, 3}, {5000}, {2, 3000, 0}} {
		sent := randomResult(rand.New(rand.NewPCG(uint64(seed), 0)), sizes...)
		replies := EncodeResult(nil, sent)
		if large := seed >= 3; large != (len(replies) > 1) {
			t.Errorf("%v candidates take %d messages", sizes, len(replies))
		}
		var answer Answer
		for i, reply := range replies {
			if more, err := answer.Add(reply.Take()); err != nil || more != (i < len(replies)-1) {
				t.Fatalf("reply %d of %d: more is %v, %v", i+1, len(replies), more, err)
			}
		}
		got := asResult(&answer)
		if err := errors.Join(json.Unmarshal(answer.Trace, &got.Trace), json.Unmarshal(answer.Why, &got.Why)); err != nil {
			t.Fatal(err)
		}
		want := *sent
		want.Outputs = nil
		for _, o := range sent.Outputs {
			want.Outputs = append(want.Outputs, cutLike(t, o, answer.Output(o.Node))...)
		}
		if got, want := got.AppendJSON(nil), want.AppendJSON(nil); !bytes.Equal(got, want) {
			t.Errorf("%v candidates: got\n%.500s\nwant\n%.500s", sizes, got, want)
		}
	}
}

// cutLike cuts an output into slices as long as its chunks.
func cutLike(t *testing.T, o query.Output, chunks []Chunk) (cut []query.Output) {
	from := 0
	for _, chunk := range chunks {
		to := from + chunk.IDs.Len
		p := query.Output{Node: o.Node, IDs: o.IDs[from:to], Scores: o.Scores[from:to]}
		p.Channels = []query.Channel{{Name: o.Channels[0].Name, Scores: o.Channels[0].Scores[from:to]}}
		for _, f := range o.Fields {
			p.Fields = append(p.Fields, query.Field{Name: f.Name, Values: f.Values.Slice(from, to)})
		}
		cut, from = append(cut, p), to
	}
	if len(chunks) == 0 || from != len(o.IDs) {
		t.Errorf("the %d chunks of %s hold %d of its %d candidates", len(chunks), o.Node, from, len(o.IDs))
	}
	return cut
}

func TestChunksOutOfOrderAreDamage(t *testing.T) {
	replies := EncodeResult(nil, randomResult(rand.New(rand.NewPCG(1, 0)), 5000))
	if _, err := new(Answer).Add(replies[1].Take()); !errors.Is(err, ErrDamagedReply) {
		t.Errorf("got %v", err)
	}
}

func sampleRequest() *query.Request {
	return &query.Request{
		Name: "feed", Timeout: time.Second, Now: time.Unix(0, 0), Partial: true, Debug: &query.Debug{}, Why: []string{"a", ""},
		Params: map[string]any{
			"null": nil, "flag": true, "k": 7, "big": uint64(math.MaxUint64), "share": 0.5, "user": "007", "since": time.UnixMicro(12),
			"ids": []string{"a", "b"}, "counts": []int{1, 2}, "vector": []float32{0.1, 2}, "wide": []float64{3}, "none": []any{},
			"each": []map[string]int{{"weight": 1<<53 + 1}}, "raw": json.RawMessage(`{"a": 1}`),
		},
	}
}

func encoded(t testing.TB, r *query.Request) []byte {
	message, err := EncodeQuery(r, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func TestRequestsComeBackWhole(t *testing.T) {
	sent := sampleRequest()
	got, callerTimeout, err := DecodeQuery(encoded(t, sent))
	if err != nil || callerTimeout != time.Minute || len(got.Params) != len(sent.Params) {
		t.Fatal(got, callerTimeout, err)
	}
	for name, given := range sent.Params {
		if name == "each" || name == "raw" {
			a, _ := json.Marshal(given)
			if b, _ := json.Marshal(got.Params[name]); !bytes.Equal(a, b) {
				t.Errorf("%s is %s, not %s", name, b, a)
			}
		} else if want, _ := value.Of(given); !want.Equal(got.Params[name].(value.Value)) {
			t.Errorf("%s is %v, not %v", name, got.Params[name], want)
		}
	}
	if got.Params, sent.Params = nil, nil; !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, want %+v", got, sent)
	}
}

func TestWrongRequestsAreRefused(t *testing.T) {
	for words, r := range map[string]*query.Request{
		"name or a DAG": {}, "not both": {Name: "a", DAG: "{}"}, "below 0": {Name: "a", Timeout: -1},
		`"v": a number is not finite`: {Name: "a", Params: map[string]any{"v": []float64{math.NaN()}}},
		`parameter "f"`:               {Name: "a", Params: map[string]any{"f": math.Inf(1)}},
	} {
		message, err := EncodeQuery(r, 0)
		if err == nil {
			_, _, err = DecodeQuery(message)
		}
		if err == nil || fault.From(err).Code != fault.BadRequest || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %s", err, words)
		}
	}
}

// Clients in other languages read with generated code.
func TestGeneratedCodeReadsAReply(t *testing.T) {
	sent := randomResult(rand.New(rand.NewPCG(1, 0)), 9)
	reply := fb.GetRootAsQueryReply(EncodeResult(nil, sent)[0].Take(), 0)
	var chunk fb.Chunk
	var column fb.Column
	reply.Chunks(&chunk, 0)
	if chunk.ScoresLength() != 9 || chunk.Scores(8) != sent.Outputs[0].Scores[8] || string(chunk.Ids(nil).TextBytes()) != "012345678" {
		t.Error("the ids or scores differ")
	}
	for i := range chunk.FieldsLength() { // each is named after its type
		chunk.Fields(&column, i)
		if name := strings.ReplaceAll(string(column.Name()), " ", ""); !strings.EqualFold(column.Type().String(), name) {
			t.Errorf("the schema calls the type %s %s", name, column.Type())
		}
	}
}

func TestGeneratedCodeIsCurrent(t *testing.T) {
	dir := t.TempDir()
	for name, schema := range map[string]string{"trawl": "../../sdk/trawl.fbs", "cluster": "fb/cluster.fbs"} {
		flatc := exec.Command(testenv.Program(t, "flatc"),
			"--go", "--gen-onefile", "--go-namespace", "fb", "-I", "../../sdk", "-o", dir, schema)
		if out, err := flatc.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		fresh, errFresh := os.ReadFile(filepath.Join(dir, name+"_generated.go"))
		fresh, errFormat := format.Source(fresh)
		committed, err := os.ReadFile(filepath.Join("fb", name+"_generated.go"))
		if err = errors.Join(errFresh, errFormat, err); err != nil || !bytes.Equal(fresh, committed) {
			t.Errorf("run go generate ./internal/wire/fb with flatc 25.12.19 (%v)", err)
		}
	}
}
