package config

import "time"

// Monitoring is what a node logs and keeps of its requests.
type Monitoring struct {
	LogFormat   string        `yaml:"log_format" choices:"text,json" doc:"How a serving node writes its log. Default: text."`
	SlowRequest time.Duration `yaml:"slow_request" doc:"A request that takes this long is logged. Default: 100ms."`
	TraceBytes  int           `yaml:"trace_bytes" doc:"The memory for recent debug traces. Default: 32 MiB."`
	RecordEvery int           `yaml:"record_every" doc:"One request in so many, at random, is written to data_dir/requests.jsonl for replay and bench. Default: 0, for none."`
	RecordBytes int           `yaml:"record_bytes" doc:"The size at which that file becomes requests.1.jsonl, in place of the last that did. Default: 64 MiB."`
}

func defaultMonitoring() Monitoring {
	return Monitoring{
		LogFormat: "text", SlowRequest: 100 * time.Millisecond, TraceBytes: 32 << 20, RecordBytes: 64 << 20,
	}
}
