package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/source/spec"
	"github.com/trawl/trawl/internal/table"
)

var (
	identifier = regexp.MustCompile(`^[\pL_][\pL\p{Nd}_]*$`)
	topicName  = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
	keywords   = strings.Fields("true false nil and or not in matches contains startsWith endsWith let if else")
)

// s3Credentials finds a login before the bucket or the endpoint, and a setting that holds a secret.
var s3Credentials = regexp.MustCompile(`(?i)^[^/?]*[:@]|[?&]endpoint=[^&]*(@|%40)|` +
	`[?&][^&=]*(access.?key|secret|token|password|credential|signature)[^&=]*=`)

const maxNameBytes = 128

// CheckName refuses a table or field name that expressions could not use.
func CheckName(name string) error {
	switch {
	case !identifier.MatchString(name) || len(name) > maxNameBytes:
		return fmt.Errorf("%q cannot be a name: use up to %d letters, digits and _, not starting with a digit",
			name, maxNameBytes)
	case slices.Contains(keywords, name):
		return fmt.Errorf("%q cannot be a name: it is a keyword of expressions", name)
	}
	return nil
}

func (c *Config) check(d *document) error {
	if err := c.checkLocations(d); err != nil {
		return err
	}
	if err := c.checkCluster(d); err != nil {
		return err
	}
	if err := cmp.Or(c.checkShares(d), c.checkPeers(d), c.checkFeatureStores(d), c.checkExperiments(d)); err != nil {
		return err
	}
	if c.Parts < 1 || c.Parts > maxParts {
		return d.wrongf("parts", "must be from 1 to %d", maxParts)
	}
	for field, limit := range reflect.ValueOf(c.Limits).Fields() {
		if limit.IsZero() {
			return d.wrongf("limits."+field.Tag.Get("yaml"), "must be at least 1")
		}
	}
	if c.Kafka != nil {
		if err := c.Kafka.Validate(); err != nil {
			return d.wrong("kafka", err)
		}
	}
	if len(c.Tables) == 0 {
		return d.wrongf("tables", "there must be at least one table")
	}
	for _, name := range inFileOrder(d, "tables", c.Tables) {
		if err := (tableCheck{d, c, c.Tables[name], "tables." + name}).run(name); err != nil {
			return err
		}
	}
	return cmp.Or(c.checkAliases(d), c.checkSharedTopics(d), c.checkServedLog(d), c.checkEvents(d))
}

func (c *Config) checkShares(d *document) error {
	for _, name := range inFileOrder(d, "shares", c.Shares) {
		share, path := c.Shares[name], "shares."+name
		if d.has(path+".weight") && (share.Weight < 1 || share.Weight > limits.MaxWeight) {
			return d.wrongf(path+".weight", "must be from 1 to %d", limits.MaxWeight)
		}
		if d.has(path+".rate") && share.Rate < 1 {
			return d.wrongf(path+".rate", "must be at least 1")
		}
	}
	return nil
}

func (c *Config) checkLocations(d *document) error {
	paths := map[string]string{"store": c.Store, "data_dir": c.DataDir, "dags": c.DAGs}
	for name, path := range c.Models {
		if name == "" || strings.Contains(name, "/") {
			return d.wrongf("models."+name, "a model's name must not be empty or hold a slash")
		}
		paths["models."+name] = path
	}
	for _, at := range slices.Sorted(maps.Keys(paths)) {
		if err := checkLocation(paths[at], at == "store"); err != nil {
			return d.wrong(at, err)
		}
	}
	return nil
}

func checkLocation(location string, allowS3 bool) error {
	scheme, rest, isURL := strings.Cut(location, "://")
	switch {
	case location == "":
		return fault.Bad("the path is empty")
	case !isURL:
		return nil
	case !allowS3:
		return fault.Bad("must be a path on this machine")
	case scheme != "s3":
		return fault.Bad("%s:// is not supported; use a path or s3://", scheme)
	case rest == "" || rest[0] == '/':
		return fault.Bad("an s3:// address starts with the name of a bucket")
	case s3Credentials.MatchString(rest): // libraries would quote them in errors
		return fault.Bad("an s3:// address takes no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return nil
}

func inFileOrder[V any](d *document, path string, entries map[string]V) []string {
	return slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
		return d.positions[path+"."+a].order - d.positions[path+"."+b].order
	})
}

// tableCheck checks one table, and completes it.
type tableCheck struct {
	doc    *document
	config *Config
	*Table
	path string
}

func (t tableCheck) wrongf(setting, format string, args ...any) error {
	return t.doc.wrongf(t.path+"."+setting, format, args...)
}

func (t tableCheck) has(setting string) bool { return t.doc.has(t.path + "." + setting) }

func (t tableCheck) run(name string) error {
	if err := checkTableName(name); err != nil {
		return t.doc.wrong(t.path, err)
	}
	if err := t.complete(inFileOrder(t.doc, t.path+".fields", t.Fields)); err != nil {
		return t.doc.wrong(t.path, err)
	}
	for _, check := range []func() error{t.kind, t.columns, t.fields, t.fieldUses, t.vectors, t.input, t.counts} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (t tableCheck) kind() error {
	for _, s := range settingsOf(reflect.TypeFor[Table]()) {
		if len(s.kinds) > 0 && t.has(s.name) && !slices.Contains(s.kinds, string(t.Kind)) {
			return t.wrongf(s.name, "only a %s table has this setting, and this one is %s",
				strings.Join(s.kinds, " or "), t.Kind)
		}
	}
	switch {
	case t.Kind != table.KVV && (t.Duplicates == "sum" || t.Duplicates == "max"):
		return t.wrongf("duplicates", "only a kvv table has scores to %s; use last, first or error", t.Duplicates)
	case t.has("keep") && t.Keep == 0:
		return t.wrongf("keep", "must be at least 1; leave it out to keep every entry")
	}
	return nil
}

func (t tableCheck) columns() error {
	switch {
	case len(t.Key) == 0 || slices.Contains(t.Key, ""):
		return t.wrongf("key", "must name the column of the key")
	case t.Kind == table.KVV && t.Value == "":
		return t.wrongf("value", "a kvv table must name the column of its entries' ids")
	case t.Kind == table.Dense && t.Vector == "":
		return t.wrongf("vector", "a dense table must name the column of its vectors")
	case len(slices.Compact(slices.Sorted(slices.Values(t.Key)))) < len(t.Key):
		return t.wrongf("key", "names a column twice")
	case t.Schema.Key == t.Value || slices.Contains(t.Key, t.Vector):
		return t.wrongf("key", "the column %q cannot be both the key and what it leads to", cmp.Or(t.Value, t.Vector))
	}
	columns := append([]string{t.Value, t.Score, t.Vector}, t.Key...)
	for _, f := range t.Schema.Fields {
		columns = append(columns, f.Column)
	}
	if slices.Contains(columns, "_op") || slices.Contains(columns, "_entries") {
		return t.doc.wrongf(t.path, "the columns _op and _entries are reserved for updates")
	}
	return nil
}

func (t tableCheck) fields() error {
	for _, f := range t.Schema.Fields {
		at := "fields." + f.Name
		if err := CheckName(f.Name); err != nil {
			return t.wrongf(at, "%v; rename the field and keep its column, as in NAME: {type: %s, column: %q}",
				err, f.Type, f.Column)
		}
		if f.Language != "" && f.Type != value.Text {
			return t.wrongf(at+".language", "only a text field has a language, and this field is %s", f.Type)
		}
		if f.Split != "" && !f.Type.IsList() {
			return t.wrongf(at+".split", "only strings, ints and floats are split, and this field is %s", f.Type)
		}
	}
	return nil
}

func (t tableCheck) fieldUses() error {
	for _, name := range t.Invert {
		if err := t.uses("invert", name); err != nil {
			return err
		}
	}
	if t.Version != "" {
		if err := t.uses("version", t.Version, value.Int, value.Time); err != nil {
			return err
		}
	}
	if err := t.partition(); err != nil {
		return err
	}
	if t.TTL != nil {
		return t.uses("ttl.field", t.TTL.Field, value.Time)
	}
	return nil
}

// uses checks that a setting names a field, of one of the types if any are given.
func (t tableCheck) uses(setting, field string, types ...value.Type) error {
	i := t.Schema.Field(field)
	if i < 0 {
		return t.wrongf(setting, "%v (a field is declared under fields)",
			fault.Unknown("field", field, t.Schema.FieldNames()))
	}
	if typ := t.Schema.Fields[i].Type; len(types) > 0 && !slices.Contains(types, typ) {
		var names []string
		for _, allowed := range types {
			names = append(names, allowed.String())
		}
		return t.wrongf(setting, "the field %q is %s, but must be %s", field, typ, strings.Join(names, " or "))
	}
	return nil
}

func (t tableCheck) vectors() error {
	if most := t.config.Limits.Dimensions; t.Dim > most {
		return t.wrongf("dim", "%v", limits.Exceeded(fmt.Sprint(t.Dim), "dimensions", most))
	}
	for _, s := range []struct {
		name, index        string
		given, least, most int
	}{
		{"ann.m", "hnsw", t.ANN.M, 2, 128},
		{"ann.ef_construction", "hnsw", t.ANN.EfConstruction, 1, 4096},
		{"ann.lists", "ivf", t.ANN.Lists, 1, 65536},
	} {
		switch {
		case !t.has(s.name):
		case t.ANN.Type != s.index:
			return t.wrongf(s.name, "only %s has this setting, and this index is %s", s.index, t.ANN.Type)
		case s.given < s.least || s.given > s.most:
			return t.wrongf(s.name, "must be from %d to %d", s.least, s.most)
		}
	}
	return nil
}

func (t tableCheck) input() error {
	if t.has("source") && len(t.Source) == 0 {
		return t.wrongf("source", "the list is empty; leave it out for a table that updates alone fill")
	}
	for _, location := range t.Source {
		if err := checkLocation(location, true); err != nil {
			return t.wrongf("source", "%v", err)
		}
	}
	if err := t.Validate(); err != nil {
		return t.doc.wrong(t.path, err)
	}
	if t.Where != "" {
		if err := spec.CheckWhere(&t.Schema, t.Where, t.config.Limits); err != nil {
			return t.wrongf("where", "%s", strings.TrimPrefix(err.Error(), "where: "))
		}
	}
	switch {
	case t.Stream == nil:
	case t.config.Kafka == nil:
		return t.wrongf("stream", "a stream needs kafka: {brokers: [HOST:PORT]} at the top of the file")
	case t.Stream.Envelope == "" && !t.Stream.IsZero():
		return t.wrongf("stream", "truncates, time_units and placeholder go only with an envelope")
	case !topicName.MatchString(t.Stream.Topic):
		return t.wrongf("stream.topic", "a topic's name is 1 to 249 letters, digits, dots, hyphens and underscores")
	default:
		if _, err := t.Stream.PlaceholderBytes(); err != nil {
			return t.wrongf("stream.placeholder", "after hex: come two hexadecimal digits for each byte")
		}
	}
	return nil
}
