package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// Events is the settings of one stream of events.
type Events struct {
	Tables map[string]Feed       `yaml:"tables" required:"true" doc:"The tables that each event goes to, by name."`
	Time   string                `yaml:"time" doc:"The column or field of an event's time. An event without it has its time of arrival."`
	ID     string                `yaml:"id" doc:"The column that names an event, so that a repeat of it is passed over. Default: _id."`
	Fields map[string]EventField `yaml:"fields" doc:"The values that a where reads, or that need a type, a default or several columns, by name."`
	Topic  string                `yaml:"topic" doc:"The Kafka topic of the events. Default: they go to the node's update log."`

	spec.Options `yaml:",inline"`
}

// EventField is the settings of a stream's field. A bare name stands for its type.
type EventField struct {
	Type    string   `yaml:"type" required:"true" short:"true" choices:"bool,int,float,time,string,text,strings,ints,floats" doc:"The type of the field."`
	Column  []string `yaml:"column" doc:"Its column in an event, or several whose values are joined with a colon. Default: its name."`
	Default string   `yaml:"default" doc:"Its value in an event that has none."`
	Expr    string   `yaml:"expr" doc:"An expression over other fields that gives the value of a float field, in place of a column."`
}

// Feed is what an event does to one table.
type Feed struct {
	Columns map[string]string `yaml:"columns" doc:"For columns of the table, the event's column or field that fills each. Default: the one of the same name."`
	Sum     []string          `yaml:"sum" doc:"The columns of a kvv table to which an event adds its value."`
	Count   []string          `yaml:"count" doc:"The columns of a kvv table to which an event adds 1."`
	Where   string            `yaml:"where" doc:"An expression over the stream's fields. Only events that pass it go to this table."`
}

// checkEvents gives each table the feeds of the streams that name it.
func (c *Config) checkEvents(d *document) error {
	readers := map[string]string{} // by topic
	for _, name := range inFileOrder(d, "tables", c.Tables) {
		readers[c.Tables[name].Topic()] = "table " + name
	}
	for _, name := range inFileOrder(d, "events", c.Events) {
		s := &streamCheck{doc: d, config: c, Events: c.Events[name], path: "events." + name}
		if err := CheckName(name); err != nil {
			return d.wrong(s.path, err)
		}
		if other, taken := readers[s.Topic]; taken && s.Topic != "" {
			return s.wrongf("topic", "%s reads topic %q too; give the events a topic of their own", other, s.Topic)
		}
		readers[s.Topic] = "stream " + name
		s.stream = spec.EventStream{Name: name, Time: s.Time, ID: cmp.Or(s.ID, table.EventIDColumn), Options: s.Options}
		for _, check := range []func() error{s.settings, s.fields, s.feeds} {
			if err := check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// streamCheck checks one stream of events, and completes it.
type streamCheck struct {
	doc    *document
	config *Config
	*Events
	path   string
	stream spec.EventStream
}

func (s *streamCheck) wrongf(setting, format string, args ...any) error {
	return s.doc.wrongf(s.path+"."+setting, format, args...)
}

func (s *streamCheck) settings() error {
	switch err := s.Validate(); {
	case err != nil:
		return s.doc.wrong(s.path, err)
	case len(s.Tables) == 0:
		return s.wrongf("tables", "must name at least one table")
	case !s.doc.has(s.path + ".topic"):
	case s.config.Kafka == nil:
		return s.wrongf("topic", "a topic needs kafka: {brokers: [HOST:PORT]} at the top of the file")
	case !topicName.MatchString(s.Topic):
		return s.wrongf("topic", "a topic's name is 1 to 249 letters, digits, dots, hyphens and underscores")
	}
	return nil
}

func (s *streamCheck) fields() error {
	for _, name := range inFileOrder(s.doc, s.path+".fields", s.Fields) {
		if err := s.field(name, s.Fields[name]); err != nil {
			return err
		}
	}
	switch i := s.stream.Field(s.Time); {
	case s.Time == "":
	case i < 0:
		s.stream.Fields = append(s.stream.Fields, spec.EventField{Name: s.Time, Type: value.Time, Columns: []string{s.Time}})
	case s.stream.Fields[i].Type != value.Time:
		return s.wrongf("time", "the field %q is %s, but must be time", s.Time, s.stream.Fields[i].Type)
	}
	s.stream.Columns = []string{s.stream.ID}
	for _, f := range s.stream.Fields {
		s.stream.Columns = append(s.stream.Columns, f.Columns...)
		if err := s.formula(f); err != nil {
			return err
		}
	}
	return s.where("where", s.Where)
}

func (s *streamCheck) field(name string, settings EventField) error {
	at := "fields." + name
	typ, err := value.ParseType(settings.Type)
	if err = cmp.Or(err, CheckName(name)); err != nil {
		return s.wrongf(at, "%v", err)
	}
	f := spec.EventField{Name: name, Type: typ, Columns: settings.Column, Default: settings.Default, Expr: settings.Expr}
	if f.Expr != "" && (typ != value.Float || len(f.Columns) > 0) {
		return s.wrongf(at, "a field with an expr is a float, and has no column")
	}
	if len(f.Columns) == 0 {
		f.Columns = []string{name}
	}
	if len(f.Columns) > 1 && (typ != value.String || f.Default != "") {
		return s.wrongf(at, "a field of several columns is a string, and has no default")
	}
	if _, ok := f.DefaultValue(); !ok {
		return s.wrongf(at+".default", "%q is no %s; only a bool, int, float or string has a default", f.Default, typ)
	}
	s.stream.Fields = append(s.stream.Fields, f)
	return nil
}

func (s *streamCheck) formula(f spec.EventField) error {
	if f.Expr == "" {
		return nil
	}
	at := "fields." + f.Name + ".expr"
	formula, err := spec.NewFormula(f.Expr, s.stream.FieldColumns(), s.config.Limits)
	if err != nil {
		return s.wrongf(at, "%v", err)
	}
	defer formula.Close()
	for _, i := range formula.Columns() {
		if other := s.stream.Fields[i]; other.Expr != "" {
			return s.wrongf(at, "it reads %s, which has an expr itself", other.Name)
		}
	}
	return nil
}

func (s *streamCheck) where(setting, where string) error {
	filter, err := spec.NewFilter(where, s.stream.FieldColumns(), s.config.Limits)
	if err != nil {
		return s.wrongf(setting, "%s", strings.TrimPrefix(err.Error(), "where: "))
	}
	filter.Close()
	return nil
}

func (s *streamCheck) feeds() error {
	var feeds []spec.Feed
	for _, name := range inFileOrder(s.doc, s.path+".tables", s.Tables) {
		if err := s.takesEvents(name); err != nil {
			return err
		}
		feed, err := s.feed(name, &s.config.Tables[name].Schema)
		if err != nil {
			return err
		}
		feeds = append(feeds, feed)
		for _, from := range feed.From {
			if s.stream.Field(from) < 0 {
				s.stream.Columns = append(s.stream.Columns, from)
			}
		}
	}
	s.stream.Columns = slices.Compact(slices.Sorted(slices.Values(s.stream.Columns)))
	for _, feed := range feeds {
		feed.Stream = s.stream
		t := s.config.Tables[feed.Table]
		t.Feeds, t.eventsTopic = append(t.Feeds, feed), s.Topic
	}
	return nil
}

func (s *streamCheck) takesEvents(name string) error {
	at, t := "tables."+name, s.config.Tables[name]
	switch {
	case t == nil:
		return s.wrongf(at, "%v", fault.Unknown("table", name, s.config.TableNames()))
	case t.Kind == table.Dense:
		return s.wrongf(at, "events go to kv and kvv tables, and this one is dense")
	case t.Kind == table.KV && t.Schema.Counting == nil && t.Version == "":
		return s.wrongf(at, "a kv table that takes events needs counts, or a version such as the event's time, "+
			"so that a late event does not undo a newer one")
	case t.Stream != nil:
		return s.wrongf(at, "the table has a stream of its own; a table that takes events reads their topic alone")
	case len(t.Feeds) > 0 && (s.Topic != "" || t.eventsTopic != ""):
		return s.wrongf(at, "the stream %s feeds the table too, and a table reads one log or topic; "+
			"send both kinds of event in one stream, and tell them apart with where", t.Feeds[0].Stream.Name)
	}
	return nil
}

func (s *streamCheck) feed(name string, schema *table.Schema) (spec.Feed, error) {
	at, settings, columns := "tables."+name, s.Tables[name], spec.FedColumns(schema)
	feed := spec.Feed{Table: name, Where: settings.Where, From: map[string]string{}, Sum: settings.Sum, Count: settings.Count}
	for _, column := range slices.Sorted(maps.Keys(settings.Columns)) {
		if !slices.Contains(columns, column) {
			return feed, s.wrongf(at+".columns."+column, "%v (the table's column comes first, and then the event's)",
				fault.Unknown("column", column, columns))
		}
	}
	for _, column := range columns {
		feed.From[column] = column
	}
	if counting := schema.Counting; counting != nil && s.Time != "" {
		feed.From[cmp.Or(counting.Time, table.TimeColumn)] = s.Time
	}
	maps.Copy(feed.From, settings.Columns)
	for _, column := range feed.Count {
		if _, filled := settings.Columns[column]; filled || slices.Contains(feed.Sum, column) {
			return feed, s.wrongf(at+".count", "each event adds 1 to %q, so columns and sum cannot name it", column)
		}
		delete(feed.From, column)
	}
	return feed, cmp.Or(s.addsUp(at+".sum", feed.Sum, schema), s.addsUp(at+".count", feed.Count, schema),
		s.where(at+".where", feed.Where))
}

// addsUp checks that events can add to some columns of a table.
func (s *streamCheck) addsUp(setting string, columns []string, schema *table.Schema) error {
	if len(columns) > 0 && (schema.Kind != table.KVV || schema.Counting != nil || schema.Version != "") {
		return s.wrongf(setting, "only a kvv table with no counts or version has columns that add up; "+
			"in a table with counts, give a count a sum")
	}
	for _, column := range columns {
		if all := spec.FedColumns(schema); !slices.Contains(all, column) {
			return s.wrongf(setting, "%v", fault.Unknown("column", column, all))
		}
		noNumber := slices.ContainsFunc(schema.Fields, func(f table.Field) bool {
			return f.Column == column && f.Type != value.Int && f.Type != value.Float
		})
		if noNumber || column == schema.Value || slices.Contains(schema.KeyColumns(), column) {
			return s.wrongf(setting, "%q is not the score or an int or float field, so it cannot add up", column)
		}
	}
	return nil
}
