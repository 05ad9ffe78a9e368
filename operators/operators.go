package operators

//go:generate go run ./internal/reference ..

import (
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/table"
)

// All returns the operators, in the order of the reference page.
func All() []*op.Declaration {
	return []*op.Declaration{
		itemsOp, getOp, listOp, x2iOp, searchOp, annOp, walkOp, countOp,
		filterOp, joinOp, featuresOp, scoreOp, similarityOp, modelOp, normalizeOp, sortOp, mergeOp,
		capOp, scatterOp, diversifyOp, pinOp, layoutOp, sampleOp, switchOp, gatherOp,
	}
}

// recallLimit is the default limit of the operators that could return a whole table.
const recallLimit = 100

func tableArg(doc string, kinds ...table.Kind) op.Arg {
	return op.Arg{Name: "table", Type: op.TableName, Kinds: kinds, Required: true, Doc: doc}
}

// widen calls try with the first few of total things, then with ever more, until it
// is satisfied. It saves evaluating a long list of which only the top is needed.
func widen(need, total int, try func(first int) (satisfied bool, err error)) error {
	for first := min(total, need+need/2+16); ; first = min(total, 4*first) {
		if satisfied, err := try(first); err != nil || satisfied || first == total {
			return err
		}
	}
}
