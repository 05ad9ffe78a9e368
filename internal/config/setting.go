package config

import (
	"reflect"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/source/spec"
)

var durationType = reflect.TypeFor[time.Duration]()

// setting is a field of a config struct, as its tags describe it.
type setting struct {
	name     string
	typ      reflect.Type
	doc      string
	choices  []string
	kinds    []string // of table that have it; none means all
	required bool
	words    bool // NULL is a word in it, and not YAML's null
	short    bool // a bare value in place of the map stands for this setting
}

func settingsOf(t reflect.Type) (all []setting) {
	for field := range t.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if option == "inline" {
			all = append(all, settingsOf(field.Type)...)
		} else if name != "-" && name != "" {
			choices := choicesOf(t, field, name)
			all = append(all, setting{
				name:     name,
				typ:      field.Type,
				doc:      strings.ReplaceAll(field.Tag.Get("doc"), "{choices}", spec.Enumerate(choices, "or")),
				choices:  choices,
				kinds:    tagList(field, "kinds"),
				required: field.Tag.Get("required") != "",
				short:    field.Tag.Get("short") != "",
				words:    field.Tag.Get("words") != "",
			})
		}
	}
	return all
}

// choicesOf returns the values that a field of the struct t may have. Those of a source's
// settings are in no tag, since the formats register themselves.
func choicesOf(t reflect.Type, field reflect.StructField, name string) []string {
	if t == reflect.TypeFor[spec.Options]() {
		return spec.Options{}.Choices(name)
	}
	return tagList(field, "choices")
}

func tagList(field reflect.StructField, tag string) []string {
	return strings.FieldsFunc(field.Tag.Get(tag), func(r rune) bool { return r == ',' })
}

// element returns the setting that an element, or what a pointer points to, is read as.
func (s setting) element() setting {
	return setting{typ: s.typ.Elem(), choices: s.choices}
}
