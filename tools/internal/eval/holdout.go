package eval

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source"
)

// Holdout is the set of items that each user went on to have.
type Holdout map[string]map[string]bool

// ReadHoldout reads files with the columns user and item.
func ReadHoldout(ctx context.Context, in source.Input) (Holdout, source.Report, error) {
	holdout := Holdout{}
	columns := []source.Column{
		{Name: "user", Role: source.ID, Type: value.String},
		{Name: "item", Role: source.ID, Type: value.String},
	}
	report, err := in.Records(ctx, columns, func(r *source.Record) error {
		user, item := r.Values[0].Str(), r.Values[1].Str()
		if user == "" || item == "" {
			return fmt.Errorf("%s: a held-out event needs both a user and an item", r.Origin)
		}
		if holdout[user] == nil {
			holdout[strings.Clone(user)] = map[string]bool{}
		}
		holdout[user][strings.Clone(item)] = true
		return nil
	})
	if err == nil && len(holdout) == 0 {
		err = errors.New("the holdout has no rows")
	}
	return holdout, report, err
}
