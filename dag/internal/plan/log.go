package plan

import (
	"encoding/json"

	"github.com/trawl/trawl/internal/base/fault"
)

// Log is what a stored DAG writes to the served log.
type Log struct {
	Sample float64 // the share of its requests
	Params []LoggedParam
}

// LoggedParam is a parameter, and its place among a request's.
type LoggedParam struct {
	Name  string
	Index int
}

// parseLog reads a DAG's "log". It returns nil if nothing is to be logged.
func parseLog(raw any, b *body) (*Log, error) {
	keys, err := objectOf("log", raw, "sample", "params")
	if keys == nil || err != nil {
		return nil, err
	}
	text, _ := keys["sample"].(json.Number)
	sample, err := text.Float64()
	if err != nil || sample < 0 || sample > 1 {
		return nil, typeError("log.sample", keys["sample"], "a number from 0 to 1")
	}
	names, err := namesOf("log.params", keys["params"])
	if err != nil {
		return nil, err
	}
	if keys["params"] == nil && b.param("user") >= 0 {
		names = []string{"user"}
	}
	log := &Log{Sample: sample}
	for _, name := range Distinct(names) {
		if b.param(name) < 0 {
			return nil, fault.Unknown("parameter in log.params", name, b.paramNames())
		}
		log.Params = append(log.Params, LoggedParam{name, b.param(name)})
	}
	if sample == 0 {
		return nil, nil
	}
	return log, nil
}
