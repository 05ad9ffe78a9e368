package spec

import (
	"encoding/hex"
	"strings"
)

// Changes is what a table's stream says of its change events that they do not say themselves.
type Changes struct {
	Truncates string            `yaml:"truncates" json:"truncates,omitempty" choices:"sent,never" doc:"With an envelope: sent if the connector sends truncates, or never if the database's table has none. Default: a warning."`
	TimeUnits map[string]string `yaml:"time_units" json:"time_units,omitempty" choices:"days,s,ms,us,ns" doc:"With an envelope and no schemas: by column, what a time that is a number counts since 1970. Without it, such an event is a dead letter."`

	Placeholder string `yaml:"placeholder" json:"placeholder,omitempty" doc:"With an envelope: the connector's unavailable.value.placeholder, if it is not the default."`
}

// IsZero reports whether nothing is said.
func (c Changes) IsZero() bool {
	return c.Truncates == "" && len(c.TimeUnits) == 0 && c.Placeholder == ""
}

// PlaceholderBytes reads Placeholder as PostgreSQL's connector does.
func (c Changes) PlaceholderBytes() ([]byte, error) {
	if digits, isHex := strings.CutPrefix(c.Placeholder, "hex:"); isHex {
		return hex.DecodeString(digits)
	}
	return []byte(c.Placeholder), nil
}

// UnseenTruncates is the warning for change events whose stream does not set Truncates.
const UnseenTruncates = "by default Debezium sends no truncates, and the rows that one removes would stay: set the " +
	"connector's skipped.operations to none and stream.truncates to sent or, if the table has none, stream.truncates to never"
