package monitor

import (
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/trawl/trawl/engine/internal/kafka"
	"github.com/trawl/trawl/engine/node"
)

// statusCollector turns a node's status into metrics at each scrape.
type statusCollector func() node.Status

// Describe describes nothing, as the series come and go with tables and streams.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c statusCollector) Collect(metrics chan<- prometheus.Metric) {
	status, out := c(), series{metrics: metrics}
	release, _ := strconv.ParseInt(status.Release, 10, 64) // 0 until one serves
	out.add("ready", "1 once queries get whole answers.", oneIf(status.Ready))
	out.add("release", "The number of the release that serves, or 0.", release)
	failing := status.Failure != nil && status.Failure.Error != node.ErrNoRelease.Error()
	out.add("release_failing", "1 while the store's current release cannot be loaded.", oneIf(failing))
	out.add("log_failing", "1 while the update log cannot be written.", oneIf(status.LogError != ""))
	out.add("swaps_total", "Releases swapped in, the first included.", status.Swaps)
	out.add("failed_loads_total", "Attempts to load a release that failed.", status.FailedLoads)
	out.add("ids", "Ids in the node's dictionary.", int64(status.IDs))
	for _, t := range status.Tables {
		series{metrics, prometheus.Labels{"table": t.Name}}.addTable(t)
	}
	if status.Cluster != nil {
		out.addCluster(status.Cluster, status.Members)
	}
}

// series sends metrics that share their labels.
type series struct {
	metrics chan<- prometheus.Metric
	labels  prometheus.Labels
}

// add sends a counter if the name ends in _total, and otherwise a gauge.
func (s series) add(name, help string, value int64) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s.metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("trawl_"+name, help, nil, s.labels), kind, float64(value))
}

func (s series) addTable(t node.TableStatus) {
	s.add("table_rows", "Rows of the table on this node.", t.Rows)
	s.add("table_file_bytes", "The size of the table's parts.", t.Bytes)
	s.add("table_memory_bytes", "The table's memory beside its parts.", t.MemoryBytes)
	s.add("table_age_seconds", "The time since the table was built.", t.AgeSeconds)
	s.add("table_unfolded_updates", "Updates since the table's last checkpoint.", t.Unfolded)
	s.add("table_damaged", "1 while a file of the table cannot be read.", oneIf(t.Damaged))
	s.add("dead_letters_total", "Updates that could not be applied since the table was loaded.", t.DeadLetters)
	s.add("table_warnings", "Warnings in the table's status.", int64(len(t.Warnings)))
	var ignored int64
	for _, times := range t.IgnoredColumns {
		ignored += times
	}
	s.add("ignored_columns_total", "Columns of updates that the table does not have.", ignored)
	if t.Stream != nil {
		s.addStream(t.Stream)
	}
}

func (s series) addStream(status *kafka.Status) {
	s.add("stream_lag_messages", "Messages of the table's topic not yet applied.", status.Lag)
	s.add("stream_gaps_total", "Gaps that the table has met in its topic.", status.GapCount)
	s.add("stream_failing", "1 while the table's topic cannot be read.", oneIf(status.Error != ""))
}

func (s series) addCluster(c *node.ClusterStatus, members []node.Member) {
	var unreachable int64
	for _, m := range members {
		unreachable += oneIf(m.Unreachable)
	}
	s.add("members", "Nodes of the cluster.", int64(len(members)))
	s.add("members_unreachable", "Those that this node cannot reach.", unreachable)
	s.add("remote_calls_total", "Calls to other nodes, second tries included.", c.Calls)
	s.add("remote_second_tries_total", "Calls tried again on another replica.", c.SecondTries)
	s.add("remote_sent_bytes_total", "The size of the calls.", c.BytesSent)
	s.add("remote_received_bytes_total", "The size of their replies.", c.BytesReceived)
	s.add("remote_served_total", "Calls of other nodes that this one answered.", c.Served)
	s.add("remote_shed_total", "Calls of other nodes, and requests, shed because too many were under way.", c.Shed)
}

func oneIf(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
