package operators

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// withMatchArgs adds the arguments that say which words a row must hold.
func withMatchArgs(first op.Arg, rest ...op.Arg) []op.Arg {
	return append([]op.Arg{
		first,
		{Name: "text", Type: op.Text, Doc: "Words to look for in `field` or `fields`."},
		{Name: "field", Type: op.Name, Doc: "A `text` field that the table inverts."},
		{Name: "fields", Type: op.Weights, Doc: "Several such fields, each with the weight of its score."},
		{Name: "match", Type: op.Choice, Choices: table.MatchNames, Default: "any",
			Doc: "Which words a row must hold: one, all, all in a row, or all with the last as a prefix."},
	}, rest...)
}

// selection is the rows of a table that a search or a count takes: those that match its text and pass its filter.
type selection struct {
	table       op.Table
	text, match *op.Operand
	fields      []table.SearchField
	own         []*op.Expr // the clauses that the table decides itself
	all, others *filterSpec
	scanShards  op.Scan
}

func compileSelection(c op.Compiler) selection {
	s := selection{table: c.Table("table"), text: c.Operand("text"), match: c.Operand("match")}
	if c.Given("text") || c.Given("field") || c.Given("fields") {
		s.fields = searchedFields(c, s.table)
	}
	s.all = compileFilter(c, op.Sees{Candidate: true})
	s.others = &filterSpec{rest: s.all.rest, exclude: s.all.exclude}
	for _, group := range s.all.indexed {
		if group.table == s.table.Index {
			s.own = append(s.own, group.clauses...)
		} else {
			s.others.indexed = append(s.others.indexed, group)
		}
	}
	if s.others.rest != nil || s.others.indexed != nil {
		s.others.where = s.all.where
	}
	return s
}

// searchedFields are in the order of their names, in which their scores are added.
func searchedFields(c op.Compiler, t op.Table) (fields []table.SearchField) {
	weights := c.Weights("fields")
	switch {
	case c.Given("field") && len(weights) > 0:
		c.Refuse(fault.Bad(`give "field" or "fields", not both`))
	case c.Given("field"):
		weights[c.Name("field")] = 1
	case len(weights) == 0:
		c.Refuse(fault.Bad(`text needs "field", the text field of %s to search, or several as "fields"`, t.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		i, err := t.Schema.FindField(t.Name, name)
		c.Refuse(err)
		if field := t.Schema.Fields[i]; field.Type != value.Text {
			c.Refuse(fault.Bad("the field %s.%s is of type %s, but searching words needs text",
				t.Name, field.Name, field.Type))
		} else if !field.Invert {
			c.Refuse(fault.Bad("searching words needs the field %s.%s listed under invert", t.Name, field.Name))
		}
		fields = append(fields, table.SearchField{Field: i, Weight: weights[name]})
	}
	return fields
}

func (s *selection) matchOf(x *op.Context) table.Match {
	return table.Match(slices.Index(table.MatchNames, x.Value(s.match).Str()))
}

// withStats gives a probe the word statistics of all shards.
func (s *selection) withStats(x *op.Context, probe table.Probe) (table.Probe, error) {
	text := x.Value(s.text)
	if text.IsNull() || x.Shards == nil || !x.Shards.Remote(s.table.Index) {
		return probe, nil
	}
	for _, f := range s.fields {
		stats, err := x.Shards.WordStats(&x.Call, s.table.Index, f.Field, text.Str())
		if err != nil {
			return probe, err
		}
		probe.Words = append(probe.Words, *stats)
	}
	return probe, nil
}

// find scans every shard.
func (s *selection) find(x *op.Context, probe table.Probe) ([]table.Hit, error) {
	probe, err := s.withStats(x, probe)
	if err != nil {
		return nil, err
	}
	hits, err := s.scanShards(x, probe)
	if err != nil {
		return nil, err
	}
	return hits[0], nil
}

// newSearch makes the search of a probe, with the conditions that the table decides unless it is for one id.
func (s *selection) newSearch(x *op.Context, probe table.Probe) (_ *table.Search, err error) {
	text := x.Value(s.text)
	search := &table.Search{
		K: probe.K, HasText: !text.IsNull(), Text: text.Str(), Match: s.matchOf(x), Fields: s.fields, Words: probe.Words,
	}
	if probe.Only != "" {
		search.Judge = only(x, x.Key(value.OfString(probe.Only)))
	} else if s.own != nil {
		search.Where, err = allOf(x, s.own)
	}
	return search, err
}

func (s *selection) search(x *op.Context, search *table.Search) (_ [][]table.Hit, err error) {
	hits := table.HitsKind.Make(x.Temp, 1)
	hits[0], err = x.View.Rows(s.table.Index).Search(&x.Call, search)
	return hits, err
}

// judgeWith has a search pass its rows to judge, with which of them pass the rest of the filter.
func (s *selection) judgeWith(x *op.Context, search *table.Search, judge func(op.Subject, []bool) error) error {
	// How many rows will be judged is not known; a few pages is the least.
	page := search.K
	if search.Visits {
		page = max(page, recallLimit)
	}
	f, err := s.others.prepare(x, 16*page)
	search.Judge = func(block table.Block, scores []float64) error {
		rows := op.Subject{Len: len(scores), Scores: scores, Block: block, BlockTable: s.table.Index}
		return x.Briefly(func() error {
			pass, err := f.test(x, rows)
			if err != nil {
				return err
			}
			return judge(rows, pass)
		})
	}
	return err
}

// mismatches says, for each way to match, what a row that fails it is like.
var mismatches = [...]string{
	table.AnyWord:  "has none of the words %.80s in its %s",
	table.AllWords: "does not have all of the words %.80s in its %s",
	table.Phrase:   "does not have the phrase %.80s in its %s",
	table.Prefix:   "does not have all of the words %.80s, the last as a prefix, in its %s",
}

// explain tells why an id is not selected. If it is, the verdict has no outcome, and the row has its score.
func (s *selection) explain(x *op.Context, id ids.Handle) (op.Subject, query.Verdict, error) {
	row := op.Subject{Len: 1, IDs: []ids.Handle{id}, Scores: []float64{1}}
	if found, _, err := x.View.Rows(s.table.Index).Fetch(&x.Call, row.IDs, nil); err != nil || !found[0] {
		return row, op.Verdict(query.Absent, "has no row in %s%s", s.table.Name, pastKeep(x, s.table)), err
	}
	if text := x.Value(s.text); !text.IsNull() {
		hits, err := s.find(x, table.Probe{K: 1, Only: x.IDs.ID(id)})
		if err != nil || len(hits) == 0 {
			var names []string
			for _, f := range s.fields {
				names = append(names, s.table.Schema.Fields[f.Field].Name)
			}
			return row, op.Verdict(query.Absent, mismatches[s.matchOf(x)], text, strings.Join(names, " or ")), err
		}
		row.Scores[0] = hits[0].Score
	}
	verdict, err := s.all.explain(x, row, 0)
	return row, verdict, err
}

// only makes a judge that passes one id alone.
func only(x *op.Context, id ids.Handle) func(table.Block, []float64) error {
	return func(block table.Block, scores []float64) error {
		for i, h := range block.Handles(&x.Call) {
			if h != id {
				scores[i] = math.NaN()
			}
		}
		return nil
	}
}
