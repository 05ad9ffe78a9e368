package config

import "path/filepath"

// ServedLog is where a node writes the pages of DAGs that have a "log".
type ServedLog struct {
	Topic string `yaml:"topic" doc:"A Kafka topic to write to, in place of the files in data_dir/served."`
	Bytes int    `yaml:"bytes" doc:"The most that those files may take. The oldest make room. Default: 1 GiB."`
}

// ServedDir is the folder of the served log's files.
func (c *Config) ServedDir() string { return filepath.Join(c.DataDir, "served") }

func (c *Config) checkServedLog(d *document) error {
	const path = "served_log.topic"
	topic := c.ServedLog.Topic
	switch {
	case c.ServedLog.Bytes < 1:
		return d.wrongf("served_log.bytes", "must be at least 1")
	case topic == "":
		return nil
	case !topicName.MatchString(topic):
		return d.wrongf(path, "%q cannot name a topic: use up to 249 letters, digits, dots, _ and -", topic)
	case c.Kafka == nil:
		return d.wrongf(path, "needs kafka.brokers")
	}
	for _, name := range c.TableNames() {
		if stream := c.Tables[name].Stream; stream != nil && stream.Topic == topic {
			return d.wrongf(path, "table %s reads topic %q, and would take the pages for updates", name, topic)
		}
	}
	return nil
}
