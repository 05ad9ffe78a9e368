package spec

// Changes is what a table's stream says of its change events that they do not say themselves.
type Changes struct {
	Truncates string            `yaml:"truncates" json:"truncates,omitempty" choices:"sent,never" doc:"With an envelope: sent if the connector sends truncates, or never if the database's table has none. Default: a warning."`
	TimeUnits map[string]string `yaml:"time_units" json:"time_units,omitempty" choices:"days,s,ms,us,ns" doc:"With an envelope and no schemas: by column, what a time that is a number counts since 1970. Default: by its size."`
}

// IsZero reports whether nothing is said.
func (c Changes) IsZero() bool { return c.Truncates == "" && len(c.TimeUnits) == 0 }

// UnseenTruncates is the warning for change events whose stream does not set Truncates.
const UnseenTruncates = "by default Debezium sends no truncates, and the rows that one removes would stay: set the " +
	"connector's skipped.operations to none and stream.truncates to sent or, if the table has none, stream.truncates to never"
