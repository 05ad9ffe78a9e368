package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

// Table is the settings of one table. A kinds tag confines a setting to those kinds.
type Table struct {
	Kind   table.Kind       `yaml:"kind" required:"true" choices:"kv,kvv,dense" doc:"kv: a row of fields per key. kvv: a list of scored entries per key. dense: a vector per key."`
	Source []string         `yaml:"source" doc:"Paths, globs, folders or s3:// prefixes. With none, the table starts empty and is filled by updates."`
	Key    []string         `yaml:"key" required:"true" doc:"The column of the key, or several whose values are joined with a colon."`
	Fields map[string]Field `yaml:"fields" doc:"The fields of a row or entry, by name. Other columns are ignored."`

	Invert []string `yaml:"invert" kinds:"kv" doc:"The fields that get an inverted index."`

	Partition *Partition `yaml:"partition" kinds:"kv" doc:"Splits the table by date, to drop old rows, or to read them from disk."`

	Value string `yaml:"value" kinds:"kvv" doc:"The column of an entry's id."`
	Score string `yaml:"score" kinds:"kvv" doc:"The number or time column, or the count, that orders a list. With none, every score is 1."`
	Keep  int    `yaml:"keep" kinds:"kvv" doc:"The longest list. The worst entries go, and do not come back."`

	Counts map[string]Count `yaml:"counts" kinds:"kv,kvv" doc:"Sums over recent events, by name. Each row and update is then an event, and each count reads as a float field."`
	Time   string           `yaml:"time" kinds:"kv,kvv" doc:"With counts, the column of an event's time. Default: its time of arrival."`

	Vector string       `yaml:"vector" kinds:"dense" doc:"The column of the vector."`
	Dim    int          `yaml:"dim" kinds:"dense" doc:"The length of the vectors. Default: that of the first."`
	Metric table.Metric `yaml:"metric" kinds:"dense" choices:"cosine,dot,l2" doc:"How vectors are compared. Default: cosine."`
	ANN    ANN          `yaml:"ann" kinds:"dense" doc:"The index for approximate search. Default: none."`

	Mode       string  `yaml:"mode" choices:"memory,disk" doc:"memory: resident and warmed before it serves (the default). disk: paged in on demand."`
	Duplicates string  `yaml:"duplicates" choices:"last,first,error,sum,max" doc:"What a repeated key does; in kvv, a repeated key and value, which alone takes sum and max. Default: last or, in a list scored by time, the latest."`
	Version    string  `yaml:"version" doc:"An int or time field. The row with the higher version wins, in sources and updates alike."`
	TTL        *TTL    `yaml:"ttl" doc:"Old rows or entries are no longer served, and are dropped at a build or a fold."`
	Shard      string  `yaml:"shard" choices:"key,none" doc:"In a cluster, key splits the table and none copies it to every node. Default: key, or none for a small table with no stream."`
	Stream     *Stream `yaml:"stream" doc:"The Kafka topic of the table's updates."`
	OnConflict string  `yaml:"on_conflict" choices:"refuse,updates,source" doc:"What a build does if the source has changed a row that an update older than its files would override: refuse (the default), keep the updates, or take the source's row."`

	spec.Options `yaml:",inline"`

	Schema table.Schema `yaml:"-"`
	Feeds  []spec.Feed  `yaml:"-"` // of the streams of events that name it

	ShardUnset bool `yaml:"-"` // so a build may change Shard to none

	eventsTopic string `yaml:"-"`
}

// Field is a field's settings. A bare name stands for its type.
type Field struct {
	Type   string `yaml:"type" required:"true" short:"true" choices:"bool,int,float,time,string,text,strings,ints,floats" doc:"The type of the field."`
	Column string `yaml:"column" doc:"Its column in sources and updates. Default: its name."`
	Split  string `yaml:"split" doc:"What separates the elements of a list in one cell."`

	Language string `yaml:"language" choices:"any,arabic,danish,dutch,english,finnish,french,german,hungarian,irish,italian,norwegian,portuguese,romanian,russian,spanish,swedish,tamil,turkish" doc:"How the words of a text field are stemmed and folded for search. Default: only case is folded."`
}

// ANN is a vector index's settings. A bare name stands for its type.
type ANN struct {
	Type           string `yaml:"type" required:"true" short:"true" choices:"none,hnsw,ivf" doc:"The kind of index."`
	M              int    `yaml:"m" doc:"hnsw: the links of a vector in each upper layer."`
	EfConstruction int    `yaml:"ef_construction" doc:"hnsw: the width of the search that finds those links."`
	Lists          int    `yaml:"lists" doc:"ivf: how many clusters the vectors of a part fall into."`
}

// TTL says when rows expire.
type TTL struct {
	Field string        `yaml:"field" required:"true" doc:"A time field."`
	After time.Duration `yaml:"after" required:"true" doc:"How long after that time a row expires, such as 720h."`
}

// Stream is where a table's updates come from.
type Stream struct {
	Topic  string `yaml:"topic" required:"true" doc:"The name of the topic."`
	Shared bool   `yaml:"shared" doc:"Says that other tables are meant to read the topic too, each applying every message."`

	Envelope string `yaml:"envelope" choices:"debezium" doc:"The messages are a database's change events in this format. Default: each is one update."`

	spec.Changes `yaml:",inline"`
}

// Topic returns the topic of the table's stream or of its events, or "" if it uses the local log.
func (t *Table) Topic() string {
	if t.Stream == nil {
		return t.eventsTopic
	}
	return t.Stream.Topic
}

// Envelope returns the format of the change events in the table's stream, or "".
func (t *Table) Envelope() string {
	if t.Stream == nil {
		return ""
	}
	return t.Stream.Envelope
}

// Changes returns what the table's stream says of its change events.
func (t *Table) Changes() spec.Changes {
	if t.Stream == nil {
		return spec.Changes{}
	}
	return t.Stream.Changes
}

// complete fills in the defaults and the schema, whose fields come in the given order.
func (t *Table) complete(fields []string) error {
	t.ShardUnset = t.Shard == ""
	t.Mode, t.Shard = cmp.Or(t.Mode, "memory"), cmp.Or(t.Shard, "key")
	t.Schema = table.Schema{
		Kind: t.Kind, Key: strings.Join(t.Key, ":"), Value: t.Value, Score: t.Score, Vector: t.Vector,
		Duplicates: cmp.Or(t.Duplicates, "last"), Version: t.Version, Keep: t.Keep, Dim: t.Dim,
		TTL: (*table.TTL)(t.TTL), Partition: (*table.Partitioning)(t.Partition),
	}
	if len(t.Key) > 1 {
		t.Schema.KeyParts = t.Key
	}
	t.LastWins = t.Kind == table.KVV && t.Duplicates == "last"
	if t.Kind == table.Dense {
		t.Schema.Metric = cmp.Or(t.Metric, table.Cosine)
	}
	if t.ANN.Type != "none" {
		t.Schema.ANN = table.ANN(t.ANN)
	}
	for _, name := range fields {
		f := t.Fields[name]
		typ, err := value.ParseType(f.Type)
		if err != nil {
			return err
		}
		t.Schema.Fields = append(t.Schema.Fields, table.Field{
			Name: name, Type: typ, Column: cmp.Or(f.Column, name), Split: f.Split,
			Invert: slices.Contains(t.Invert, name), Language: f.Language,
		})
	}
	return nil
}
