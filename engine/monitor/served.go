package monitor

import (
	"github.com/prometheus/client_golang/prometheus"
)

// servedCollector gives the served log's counts at each scrape.
type servedCollector func() (written, dropped int64)

// Describe implements prometheus.Collector.
func (c servedCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

// Collect implements prometheus.Collector.
func (c servedCollector) Collect(metrics chan<- prometheus.Metric) {
	written, dropped := c()
	out := series{metrics: metrics}
	out.add("served_log_written_total", "Requests written to the served log.", written)
	out.add("served_log_dropped_total", "Requests picked for the served log that it could not write.", dropped)
}
