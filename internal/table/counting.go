package table

import (
	"cmp"
	"fmt"
	"time"

	"github.com/trawl/trawl/internal/base/value"
)

// FutureSlack is how far an event's time may be ahead of its arrival, as clocks differ.
const FutureSlack = 5 * time.Minute

// The columns that a table with counts reads besides its own.
const (
	EventIDColumn = "_id"
	TimeColumn    = "_time"  // unless the table names another
	UntilColumn   = "_until" // only an export has it
)

// Counting is the settings of a table whose rows and updates are events.
type Counting struct {
	Counts []Count `json:"counts"`
	Time   string  `json:"time,omitempty"`  // the column of an event's time
	Order  string  `json:"order,omitempty"` // the count that orders a list
	Keep   int     `json:"keep,omitempty"`  // the most entries of a list that are served; 0 serves all
}

// Count is a sum over the events of a key or entry. It has a Window or a HalfLife.
type Count struct {
	Name     string        `json:"name"`
	Window   time.Duration `json:"window_ns,omitempty"`
	HalfLife time.Duration `json:"half_life_ns,omitempty"`
	Sum      string        `json:"sum,omitempty"` // a field; with none, each event adds 1
	Where    string        `json:"where,omitempty"`
}

// CountFields says where the fields lie that counting adds after a table's declared ones. Requests read only the
// counts. The rest are fields so that parts, folds, exports and changes of schema carry them like any other.
type CountFields struct {
	Counts int // the first count; stored is its rank, and readers give its value at the request's time
	States int // the first count's state, which is pairs of a time and an amount
	Time   int // of the newest event
	ID     int // of an event; never stored
	Until  int // when the last count runs out; null in an event
}

// SetCounting makes s the schema of a table with counts. Its rows expire, as under a ttl, when all have run out.
func (s *Schema) SetCounting(c *Counting) {
	add := func(name string, t value.Type, column string) {
		s.Fields = append(s.Fields, Field{Name: name, Type: t, Column: column})
	}
	for _, count := range c.Counts {
		add(count.Name, value.Float, "_rank_"+count.Name)
	}
	for _, count := range c.Counts {
		add("_count_"+count.Name, value.Floats, "_count_"+count.Name)
	}
	if c.Time != "" {
		add(TimeColumn, value.Time, c.Time)
	} else {
		add(TimeColumn, value.Time, TimeColumn)
	}
	add(EventIDColumn, value.String, EventIDColumn)
	add(UntilColumn, value.Time, UntilColumn)
	s.Counting, s.TTL = c, &TTL{Field: UntilColumn}
}

// CountFields lays out a schema that has Counting. In any other, all lie past the last field.
func (s *Schema) CountFields() CountFields {
	end := len(s.Fields)
	if s.Counting == nil {
		return CountFields{end, end, end, end, end}
	}
	n := len(s.Counting.Counts)
	return CountFields{Counts: end - 3 - 2*n, States: end - 3 - n, Time: end - 3, ID: end - 2, Until: end - 1}
}

// Readable returns the fields that requests may read. They are the first of Fields.
func (s *Schema) Readable() []Field { return s.Fields[:s.CountFields().States] }

// IsCount reports whether a field is a count, whose value depends on the request's time.
func (s *Schema) IsCount(field int) bool {
	at := s.CountFields()
	return field >= at.Counts && field < at.States
}

// CheckEventTime refuses the time of an event that is too far ahead of its arrival, in microseconds since 1970.
func CheckEventTime(at value.Value, arrival int64) error {
	if at.IsNull() || at.Int() <= arrival+FutureSlack.Microseconds() {
		return nil
	}
	return fmt.Errorf("the event's time, %s, is more than %.0f minutes in the future",
		time.UnixMicro(at.Int()).UTC().Format(time.RFC3339), FutureSlack.Minutes())
}

// AsDeclared returns the schema as the config gives it, without the fields and the ttl in which counts are stored.
func (s *Schema) AsDeclared() *Schema {
	if s.Counting == nil {
		return s
	}
	declared := *s
	declared.Fields, declared.TTL = s.Fields[:s.CountFields().Counts], nil
	declared.Score, declared.Keep = cmp.Or(s.Counting.Order, s.Score), s.Counting.Keep
	declared.Counting = &Counting{Counts: s.Counting.Counts, Time: s.Counting.Time}
	return &declared
}
