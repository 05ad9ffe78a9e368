// Package limits holds the bounds on what one request or source row may ask for.
package limits

import "github.com/trawl/trawl/internal/base/fault"

// Limits is the limits section of trawl.yaml.
type Limits struct {
	RequestBytes    int `yaml:"request_bytes" doc:"The size of a request or update batch."`
	ResponseBytes   int `yaml:"response_bytes" doc:"The size of the results of a request, estimated as JSON."`
	Nodes           int `yaml:"nodes" doc:"The nodes of a DAG, after templates are expanded."`
	TemplateDepth   int `yaml:"template_depth" doc:"How deep templates nest."`
	ExpressionBytes int `yaml:"expression_bytes" doc:"The length of an expression."`
	ExpandedBytes   int `yaml:"expanded_bytes" doc:"The length of all expressions of a DAG, with templates and definitions written out."`
	ExpressionDepth int `yaml:"expression_depth" doc:"How deep an expression nests."`
	Limit           int `yaml:"limit" doc:"The limit, offset or ef of a node."`
	TimeoutMS       int `yaml:"timeout_ms" doc:"The timeout_ms of a request or node."`
	Entries         int `yaml:"entries" doc:"The entries read and candidates made by one request."`
	ScratchBytes    int `yaml:"scratch_bytes" doc:"The memory that a request may hold on one worker when it evaluates an expression."`
	ANNTriggers     int `yaml:"ann_triggers" doc:"The triggers of one ann node."`
	ReorderInputs   int `yaml:"reorder_inputs" doc:"The candidates given to scatter or diversify."`
	Dimensions      int `yaml:"dimensions" doc:"The length of a vector."`
	RowBytes        int `yaml:"row_bytes" doc:"The size of a source row."`
}

// Default returns the limits that hold where trawl.yaml sets none.
func Default() Limits {
	return Limits{
		RequestBytes:    16 << 20,
		ResponseBytes:   128 << 20,
		Nodes:           4096,
		TemplateDepth:   8,
		ExpressionBytes: 8 << 10,
		ExpandedBytes:   2 << 20,
		ExpressionDepth: 64,
		Limit:           100_000,
		TimeoutMS:       10_000,
		Entries:         10_000_000,
		ScratchBytes:    512 << 20,
		ANNTriggers:     1024,
		ReorderInputs:   5000,
		Dimensions:      4096,
		RowBytes:        16 << 20,
	}
}

// CheckRequestSize refuses a query or a batch of updates that is too large to decode.
func (l Limits) CheckRequestSize(bytes int64) error {
	if bytes > int64(l.RequestBytes) {
		return Exceeded("the size of the request", "request_bytes", l.RequestBytes)
	}
	return nil
}

// CheckEvents refuses a batch of events that its tables, each with a row for every event, could not hold in the memory
// that the largest batch may take in one. It would reach the log, and so take that memory at every restart.
func (l Limits) CheckEvents(events, bytes, tables int) error {
	const rowBytes, batchFactor = 150, 10
	need, most := tables*(bytes+events*rowBytes), batchFactor*max(l.RequestBytes, Default().RequestBytes)
	if tables < 2 || need <= most {
		return nil
	}
	return fault.New(fault.TooLarge, "these %d events could take %d MiB in their %d tables, past the limit of %d MiB (%d × "+
		"limits.request_bytes); send at most %d in a batch", events, need>>20, tables, most>>20, batchFactor, events*most/need)
}

// Exceeded refuses what is past a limit, naming the setting that raises it.
func Exceeded(what, setting string, limit int) error {
	return fault.New(fault.TooLarge, "%s is past the limit of %d (limits.%s)", what, limit, setting)
}
