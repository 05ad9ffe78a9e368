package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/trawl/trawl/internal/base/fault"
)

// document checks a file's shape against the config structs, and remembers where
// each setting stands so that later checks can name its line.
type document struct {
	file      string
	positions map[string]position // by dotted path
}

type position struct{ line, order int }

// wrong blames the setting at path or, if the file lacks it, what should hold it.
func (d *document) wrong(path string, err error) error {
	cause := login.ReplaceAllString(err.Error(), `"…@`)
	for at := path; at != ""; at = at[:max(0, strings.LastIndex(at, "."))] {
		if p, ok := d.positions[at]; ok {
			return fault.Bad("%s, line %d: %s: %s", d.file, p.line, withoutSecret(path), cause)
		}
	}
	return fault.Bad("%s: %s", d.file, cause)
}

func (d *document) wrongf(path, format string, args ...any) error {
	return d.wrong(path, fmt.Errorf(format, args...))
}

func (d *document) has(path string) bool {
	_, ok := d.positions[path]
	return ok
}

var tabIndent = regexp.MustCompile(`(?m)^ *\t+[^\s#]`)

func (d *document) decode(data []byte, c *Config) error {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(respellJSON(data)))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return d.wrongf("", "the file is empty; it needs tables")
	} else if err != nil && tabIndent.Match(data) {
		return d.wrongf("", "%v (the file indents with tabs, and YAML needs spaces)", withoutQuotation(err))
	} else if err != nil {
		return d.wrong("", withoutQuotation(err))
	}
	var second any
	if err := decoder.Decode(&second); second != nil || err != nil && !errors.Is(err, io.EOF) {
		return d.wrongf("", "the file holds more than one YAML document")
	}
	// The library refuses repeated keys, and aliases that loop or explode.
	if err := root.Decode(new(any)); err != nil {
		return d.wrong("", withoutQuotation(err))
	}
	plain, err := d.read(root.Content[0], setting{typ: reflect.TypeFor[Config]()}, "")
	if err != nil {
		return err
	}
	if err := plain.Decode(c); err != nil {
		return d.wrong("", err)
	}
	return nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// respellJSON rewrites a JSON file's strings without the two escapes that the YAML
// library lacks: \/ and surrogate pairs.
func respellJSON(data []byte) []byte {
	if !json.Valid(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		return data
	}
	return jsonString.ReplaceAllFunc(data, func(quoted []byte) []byte {
		var s string
		_ = json.Unmarshal(quoted, &s) // the whole file is valid
		return strconv.AppendQuote(nil, s)
	})
}

// read returns a checked copy of n with no alias, variable or short form left in it.
func (d *document) read(n *yaml.Node, s setting, path string) (*yaml.Node, error) {
	n = cmp.Or(n.Alias, n)
	switch s.typ.Kind() {
	case reflect.Pointer:
		return d.read(n, s.element(), path)
	case reflect.Struct:
		return d.readStruct(n, settingsOf(s.typ), path)
	case reflect.Map:
		return d.readMap(n, path, func(string) (setting, error) { return s.element(), nil })
	case reflect.Slice:
		return d.readList(n, s.element(), path)
	}
	return d.readScalar(n, s, path)
}

func (d *document) readStruct(n *yaml.Node, settings []setting, path string) (*yaml.Node, error) {
	var names []string
	for _, s := range settings {
		names = append(names, s.name)
		if s.short && n.Kind == yaml.ScalarNode && !isNull(n) {
			n = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{text(s.name, n.Line), n}}
		}
	}
	if err := d.checkKeysBesideSecret(n, names, path); err != nil {
		return nil, err
	}
	out, err := d.readMap(n, path, func(key string) (setting, error) {
		if i := slices.Index(names, key); i >= 0 {
			return settings[i], nil
		}
		return setting{}, fault.Unknown("key", withoutSecret(key), names)
	})
	for _, s := range settings {
		if err == nil && s.required && !hasKey(out, s.name) {
			err = d.wrongf(path, "%q is missing", s.name)
		}
	}
	return out, err
}

// hasKey asks a map itself, since the elements of a list share one path.
func hasKey(n *yaml.Node, key string) bool {
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].Value == key {
			return true
		}
	}
	return false
}

func (d *document) readMap(n *yaml.Node, path string, find func(key string) (setting, error)) (*yaml.Node, error) {
	if n.Kind != yaml.MappingNode && !isNull(n) {
		found := "a single value" // not quoted, as it may be a whole login or URL
		if n.Kind == yaml.SequenceNode {
			found = describe(n)
		}
		return nil, d.wrongf(path, "expected a map of names and values, but found %s", found)
	}
	out := &yaml.Node{Kind: yaml.MappingNode}
	seen := map[string]bool{}
	for pair := range slices.Chunk(merged(n), 2) {
		key, at := pair[0], join(path, pair[0].Value)
		if seen[key.Value] {
			continue
		}
		seen[key.Value] = true
		d.positions[at] = position{key.Line, len(d.positions)}
		s, err := find(key.Value)
		if err != nil {
			return nil, d.wrong(at, err)
		}
		if s.words {
			nullsAsText(pair[1])
		}
		// A blank setting is not set, but a blank section such as tls is there and empty.
		if s.name != "" && isNull(pair[1]) && s.typ.Kind() != reflect.Pointer {
			delete(d.positions, at)
			continue
		}
		value, err := d.read(pair[1], s, at)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, text(key.Value, key.Line), value)
	}
	return out, nil
}

// nullsAsText makes a bare NULL, or each one in a list, the word that it spells.
func nullsAsText(n *yaml.Node) {
	n = cmp.Or(n.Alias, n)
	for _, word := range append([]*yaml.Node{n}, n.Content...) {
		if isNull(word) && word.Value != "" && (word != n || word.Value == "NULL") {
			word.Tag = "!!str"
		}
	}
}

// merged returns a map's own keys and values, then those that "<<" brings in.
func merged(n *yaml.Node) []*yaml.Node {
	n = cmp.Or(n.Alias, n)
	var own, inherited []*yaml.Node
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.SequenceNode || i%2 == 1 && n.Content[i-1].Tag == "!!merge":
			inherited = append(inherited, merged(child)...)
		case i%2 == 1:
			own = append(own, n.Content[i-1], child)
		}
	}
	return append(own, inherited...)
}

// readList takes one value as a list of it.
func (d *document) readList(n *yaml.Node, element setting, path string) (*yaml.Node, error) {
	elements := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		elements = n.Content
	}
	out := &yaml.Node{Kind: yaml.SequenceNode}
	for _, e := range elements {
		value, err := d.read(e, element, path)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, value)
	}
	return out, nil
}

func (d *document) readScalar(n *yaml.Node, s setting, path string) (*yaml.Node, error) {
	if n.Kind != yaml.ScalarNode || isNull(n) {
		return nil, d.wrongf(path, "expected a single value, but found %s", describe(n))
	}
	expanded, err := expand(n.Value)
	if err != nil {
		return nil, d.wrong(path, err)
	}
	out, expected := &yaml.Node{Kind: yaml.ScalarNode, Value: expanded, Line: n.Line}, ""
	switch {
	case s.typ == durationType:
		out.Value = daysAsHours(expanded)
		if after, err := time.ParseDuration(out.Value); err != nil || after <= 0 {
			expected = "a length of time in d, h, m or s, such as 720h"
		}
	case s.typ.Kind() == reflect.String:
		if len(s.choices) > 0 && !slices.Contains(s.choices, expanded) {
			return nil, d.wrong(path, fault.Unknown("value", withoutSecret(n.Value), s.choices))
		}
		out = text(expanded, n.Line)
	case s.typ.Kind() == reflect.Bool:
		if out.Decode(new(bool)) != nil {
			expected = "true or false"
		}
	default:
		if count := 0; out.ShortTag() != "!!int" || out.Decode(&count) != nil || count < 0 {
			expected = "a whole number that is not negative"
		}
	}
	if expected != "" {
		return nil, d.wrongf(path, "expected %s, but found %s", expected, describe(n))
	}
	return out, nil
}

var variable = regexp.MustCompile(`\$?\$\{[^{}]*\}`)

// expand replaces ${NAME} from the environment, and $${NAME} with a literal ${NAME}.
func expand(s string) (out string, err error) {
	out = variable.ReplaceAllStringFunc(s, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name := match[2 : len(match)-1]
		value, set := os.LookupEnv(name)
		if !set {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return value
	})
	return out, err
}

func text(s string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s, Line: line}
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// describe quotes the file, never a variable's value, which may be a secret.
func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a map"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(n):
		return "nothing"
	}
	return fmt.Sprintf("%.60q", withoutSecret(n.Value))
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }
