package derive

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/source/spec"
)

// openInput lists the files, and sees that none of them gets overwritten.
func openInput(patterns []string, reading source.Options, out *folder) (source.Input, error) {
	files, err := source.List(".", patterns...)
	for _, file := range files {
		out.inputs = append(out.inputs, file.Name())
	}
	if err == nil {
		files, err = source.Latest(files, reading)
	}
	return source.Input{Files: files, Options: reading, Limits: limits.Default()}, err
}

// unknownTime stands for an empty time until the log's earliest is known.
const unknownTime = math.MaxInt64

// eventReader collects records whose first two values are the user and the item.
type eventReader struct {
	log              eventLog
	timeAt, weightAt int          // positions in a record; 0 for none
	formula          *spec.Filter // of the weight, if that is no column
	noTime, noWeight int
	report           *Report
}

func readEvents(ctx context.Context, o Options, out *folder, report *Report) (*eventLog, error) {
	in, err := openInput(o.Events, o.Reading, out)
	if err != nil {
		return nil, err
	}
	r := eventReader{report: report}
	columns := []source.Column{idColumn(o.User), idColumn(o.Item)}
	if o.Time != "" {
		r.timeAt = len(columns)
		columns = append(columns, source.Column{Name: o.Time, Type: value.Time, As: fieldName(o.Time)})
	}
	r.log.formula = o.Weight != "" && isFormula(ctx, in, columns[:2], o.Weight)
	if o.Weight != "" && !r.log.formula {
		r.weightAt = len(columns)
		columns = append(columns, source.Column{Name: o.Weight, Type: value.Float, As: fieldName(o.Weight)})
	}
	columns, err = withColumnsOf(ctx, in, columns, "--where", in.Options.Where)
	if err != nil {
		return nil, err
	}
	if r.log.formula {
		if columns, err = withColumnsOf(ctx, in, columns, "--weight", o.Weight); err != nil {
			return nil, err
		}
		if r.formula, err = spec.NewFormula(o.Weight, columns, in.Limits); err != nil {
			return nil, fmt.Errorf("--weight: %w", err)
		}
		defer r.formula.Close()
	}
	read, err := in.Records(ctx, columns, r.add)
	if err != nil {
		return nil, err
	}
	r.log.columns = columns
	r.respell()
	report.Filtered = read.Filtered
	report.noteReading(read, r.log.respelledColumns())
	if len(r.log.events) == 0 {
		counts := fmt.Sprintf(
			"no events to derive from: of the rows, %d fail --where, %d have no user, %d have no item and %d are bad",
			report.Filtered, report.NoUser, report.NoItem, report.BadRows)
		return nil, errors.New(strings.Join(append([]string{counts}, report.Notes...), "\n"))
	}
	r.fillGaps(o)
	r.log.columns = columns
	return &r.log, nil
}

// respell makes one id of 17850.0 and 17850.
func (r *eventReader) respell() {
	l := &r.log
	users, items := l.users.respell(l.columns[0]), l.items.respell(l.columns[1])
	for i := range l.events {
		e := &l.events[i]
		e.user, e.item = users[e.user], items[e.item]
	}
	for i, s := range []spelling{l.users.spelling, l.items.spelling} {
		if id := s.respelled(); id != "" {
			r.report.note("ids such as %s in %s are read as %s; to keep them as written, put :string after the column",
				id, l.columns[i].Name, withoutDecimals(id))
		}
	}
}

func (l *eventLog) respelledColumns() (names []string) {
	for i, s := range []spelling{l.users.spelling, l.items.spelling} {
		if s.respelled() != "" {
			names = append(names, l.columns[i].Names()...)
		}
	}
	return names
}

// noteReading leaves out the warnings about the ids of respelled columns, which no longer hold.
func (r *Report) noteReading(read source.Report, respelled []string) {
	r.BadRows += read.Bad
	for _, cause := range read.FirstBad {
		r.note("skipped %s", cause)
	}
	for i, warning := range read.Warnings {
		column, ofID := strings.CutPrefix(read.Subjects[i], source.FormattedID)
		if ofID && slices.Contains(respelled, column) {
			continue
		}
		r.note("%s", strings.Replace(warning, source.DeclareInt, "to read it as a number, write "+column+":int", 1))
	}
}

func (r *eventReader) add(record *source.Record) error {
	user, item := record.Values[0], record.Values[1]
	switch {
	case user.IsNull():
		r.report.NoUser++
		return nil
	case item.IsNull():
		r.report.NoItem++
		return nil
	}
	e := event{
		user: r.log.users.number(user.Str()), item: r.log.items.number(item.Str()),
		time: int64(len(r.log.events)), weight: 1,
	}
	if r.timeAt > 0 {
		e.time = record.Values[r.timeAt].Int()
		if record.Values[r.timeAt].IsNull() {
			e.time = unknownTime
			r.noTime++
		}
	}
	weight, err := r.weight(record)
	if err != nil {
		return fmt.Errorf("%s: --weight: %w", record.Origin, err)
	}
	if weight.IsNull() {
		r.noWeight++
	} else {
		e.weight = weight.Float()
	}
	r.log.events = append(r.log.events, e)
	return nil
}

func (r *eventReader) weight(record *source.Record) (value.Value, error) {
	switch {
	case r.formula != nil:
		return r.formula.Number(record.Values)
	case r.weightAt > 0:
		return record.Values[r.weightAt], nil
	}
	return value.OfFloat(1), nil
}

// fillGaps keeps the events with no time, since the user has had those items too.
func (r *eventReader) fillGaps(o Options) {
	if r.noWeight > 0 {
		r.report.note("%d of the events have no %s, and weigh 1", r.noWeight, o.Weight)
	}
	if r.noTime == 0 {
		return
	}
	r.report.note("%d of the events have no %s, and count as the oldest", r.noTime, o.Time)
	earliest := int64(unknownTime)
	for _, e := range r.log.events {
		earliest = min(earliest, e.time)
	}
	if earliest == unknownTime {
		earliest = 0
	}
	for i, e := range r.log.events {
		if e.time == unknownTime {
			r.log.events[i].time = earliest
		}
	}
}
