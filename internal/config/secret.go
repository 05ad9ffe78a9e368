package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/trawl/trawl/internal/base/fault"
)

// A slip in YAML can turn a secret, or a piece of it, into a key, an alias or the end of another
// value. This file keeps such text out of messages.

// secretSettings are the settings whose values are, or may hold, a secret.
var secretSettings = []string{"password", "token", "redis"}

var (
	// login is the USER:PASSWORD@ that people put before an address.
	login = regexp.MustCompile(`"[^"]*:[^"]*@`)

	// runOn is a secret that a missing space or colon has joined to its key.
	runOn = regexp.MustCompile(`(?is)(password|passwd|token|secret|redis)[:= ].*`)

	// quotedByYAML is the places in which the library's errors repeat the file.
	quotedByYAML = regexp.MustCompile(`(?s)(unknown anchor|cannot decode|invalid map key|hash of unhashable).*`)

	plainKey = regexp.MustCompile(`^[a-zA-Z_-]+$`)
)

func withoutSecret(text string) string { return runOn.ReplaceAllString(text, "$1…") }

// withoutQuotation words an error of the YAML library without the text that it is about.
func withoutQuotation(err error) error {
	text := err.Error()
	if !quotedByYAML.MatchString(text) {
		return err
	}
	return errors.New(quotedByYAML.ReplaceAllString(text, "$1") + "; put quotes around a value that starts with *, ! or {")
}

// checkKeysBesideSecret refuses, without quoting it, an unknown key that may be a piece of a secret.
func (d *document) checkKeysBesideSecret(n *yaml.Node, names []string, path string) error {
	isSecret := func(name string) bool { return slices.Contains(secretSettings, name) }
	if n.Kind != yaml.MappingNode || !slices.ContainsFunc(names, isSecret) {
		return nil
	}
	for pair := range slices.Chunk(merged(n), 2) {
		key, value := pair[0], pair[1]
		if !slices.Contains(names, key.Value) && (isNull(value) || !plainKey.MatchString(key.Value)) {
			return fault.Bad("%s, line %d: %s: an unknown key, not shown as it may hold a secret; the keys are %s. "+
				"Put a space after each colon, and quotes around a value that has a comma",
				d.file, key.Line, path, strings.Join(names, ", "))
		}
	}
	return nil
}
