package graph

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/operators"
)

var builders = []Op{
	Items{}, Get{}, List{}, X2I{}, Search{}, ANN{}, Walk{}, Filter{}, Join{}, Features{}, Score{}, Similarity{}, Model{},
	Normalize{}, Sort{}, Merge{}, Cap{}, Scatter{}, Diversify{}, Pin{}, Sample{}, Gather{},
	Layout{}, Switch{}, Count{},
}

// goTypes has an example of the Go type of each kind of argument that is not a string.
var goTypes = map[op.ArgType]any{
	op.Count: Arg[int]{}, op.Counts: Arg[[]int]{}, op.Number: Arg[float64]{}, op.Numbers: Arg[[]float64]{}, op.Flag: Arg[bool]{},
	op.Text: Arg[string]{}, op.ID: Arg[string]{}, op.IDs: Arg[[]string]{}, op.Position: Arg[[]any]{},
	op.TableNames: []string{}, op.Names: []string{}, op.NodeNames: []string{}, op.Features: map[string]string{},
	op.Weights: map[string]float64{},
}

var inputTypes = map[op.Arity]any{op.OneInput: "", op.OptionalInput: "", op.TwoInputs: [2]string{}, op.WeightedInputs: []Input{}}

func TestEveryOperatorHasItsArguments(t *testing.T) {
	if got, want := len(builders), len(operators.All()); got != want {
		t.Errorf("%d operators have a type, but %d are declared", got, want)
	}
	for _, declared := range operators.All() {
		i := slices.IndexFunc(builders, func(b Op) bool { return b.name() == declared.Name })
		if i < 0 {
			t.Fatalf("the operator %s has no type", declared.Name)
		}
		checkArguments(t, reflect.TypeOf(builders[i]), declared.Args, map[string]any{"in": inputTypes[declared.Inputs]})
	}
	checkArguments(t, reflect.TypeFor[Node](), op.Common, map[string]any{"id": ""})
	checkArguments(t, reflect.TypeFor[Input](), []op.Arg{op.Weight, op.Quota}, map[string]any{"node": ""})
}

func checkArguments(t *testing.T, builder reflect.Type, declared []op.Arg, others map[string]any) {
	got, want := map[string]reflect.Type{}, map[string]reflect.Type{}
	for field := range builder.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
			got[name] = field.Type
		}
	}
	for name, example := range others {
		if example != nil {
			want[name] = reflect.TypeOf(example)
		}
	}
	for _, arg := range declared {
		want[arg.Name] = reflect.TypeFor[string]()
		if example, ok := goTypes[arg.Type]; ok {
			want[arg.Name] = reflect.TypeOf(example)
		} else if arg.Type == op.Objects && got[arg.Name] != nil {
			want[arg.Name] = got[arg.Name]
			checkArguments(t, got[arg.Name].Elem(), arg.Items, nil)
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s has\n%v\nbut the declaration calls for\n%v", builder, got, want)
	}
}

func TestJSON(t *testing.T) {
	got, err := DAG{
		Params: map[string]Param{"a": {}, "b": {Type: "int", Default: 0}, "c": {Optional: true}},
		Nodes: []Node{
			{ID: "text", Op: Items{IDs: Val([]string{"$a", "a$"})}, Limit: Val(0)},
			{ID: "mixed", Op: &Items{IDs: ListOf(Ref[string]("a"), Val("$$"))}, Limit: Ref[int]("b")},
			{ID: "none", Op: Items{IDs: Val[[]string](nil)}},
			{ID: "next", Op: Search{After: Val([]any{0.5, "$x"})}},
		},
	}.JSON()
	want := `{"params":{"a":{},"b":{"default":0,"type":"int"},"c":{"default":null}},"nodes":[` +
		`{"id":"text","ids":["$$a","a$"],"limit":0,"op":"items"},{"id":"mixed","ids":["$a","$$$"],"limit":"$b","op":"items"},` +
		`{"id":"none","ids":[],"op":"items"},{"after":[0.5,"$$x"],"id":"next","op":"search"}]}`
	if err != nil || got != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if _, err := (DAG{Nodes: []Node{{ID: "bare"}}}).JSON(); err == nil || !strings.Contains(err.Error(), `"bare" has no Op`) {
		t.Errorf("a node with no operator gives %v", err)
	}
}
