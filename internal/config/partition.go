package config

import (
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// Partition splits a table by date.
type Partition struct {
	By    string `yaml:"by" required:"true" doc:"A time field."`
	Every string `yaml:"every" required:"true" choices:"day,week,month,year" doc:"The length of a partition, in UTC. A week starts on Monday."`
	Keep  int    `yaml:"keep" doc:"How many partitions are served, counting back from the newest. Older ones are dropped. Default: all."`
	Hot   int    `yaml:"hot" doc:"How many partitions are held in memory, counting back from the newest. Older ones are read from disk. Default: as mode says."`
}

func (t tableCheck) partition() error {
	p := t.Partition
	if p == nil {
		return nil
	}
	switch most := table.MostPartitions(t.config.Parts); {
	case t.has("partition.keep") && p.Keep < 1:
		return t.wrongf("partition.keep", "must be at least 1; leave it out to keep every partition")
	case t.has("partition.hot") && p.Hot < 1:
		return t.wrongf("partition.hot", "must be at least 1; for none, leave it out and set mode: disk")
	case max(p.Keep, p.Hot) > most:
		return t.wrongf("partition", "keep and hot can be at most %d with parts: %d; choose longer partitions or "+
			"fewer parts", most, t.config.Parts)
	case p.Hot > 0 && t.Mode == "disk":
		return t.wrongf("partition.hot", "holds partitions in memory, and mode: disk holds none; leave one of them out")
	case p.Keep > 0 && t.TTL != nil && t.TTL.Field != p.By:
		return t.wrongf("partition.keep", "drops rows by %s, and ttl by %s; they must name the same field",
			p.By, t.TTL.Field)
	}
	return t.uses("partition.by", p.By, value.Time)
}
