package plan

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/trawl/trawl/internal/base/fault"
)

// typeError says what was given and what is needed.
func typeError(what string, given any, needed any) error {
	if given == nil {
		return fault.Bad("%s is missing: it needs %s", what, needed)
	}
	text, _ := json.Marshal(given) // at worst, the message lacks the value
	return fault.Bad("%s is %.80s, but needs %s", what, text, needed)
}

// objectOf reads an object, of the given keys alone if any are given. Null is empty.
func objectOf(what string, raw any, keys ...string) (object, error) {
	o, ok := raw.(object)
	if !ok && raw != nil {
		return nil, typeError(what, raw, "an object")
	}
	for _, key := range keysOf(o) {
		if keys != nil && !slices.Contains(keys, key) {
			return nil, fmt.Errorf("in %s: %w", what, fault.Unknown("key", key, keys))
		}
	}
	return o, nil
}

// listOf reads a list, where null is empty and a single value is a list of one.
func listOf(raw any) []any {
	switch raw := raw.(type) {
	case nil:
		return nil
	case []any:
		return raw
	}
	return []any{raw}
}

func namesOf(what string, raw any) ([]string, error) {
	var names []string
	for _, item := range listOf(raw) {
		name, ok := item.(string)
		if !ok {
			return nil, typeError(what, raw, "a name or a list of names")
		}
		names = append(names, name)
	}
	return names, nil
}

// sourceOf reads an expression, which a bare number or bool is too.
func sourceOf(what string, raw any) (string, error) {
	switch raw.(type) {
	case string, bool, json.Number:
		return fmt.Sprint(raw), nil
	}
	return "", typeError(what, raw, "an expression in quotes")
}
