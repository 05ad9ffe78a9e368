// Package config reads and checks trawl.yaml, the one file that describes a deployment.
// The structs here are its definition: the checks and the JSON Schema follow their tags.
package config

//go:generate go run ./schemagen ../../configs/trawl.schema.json

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/query/experiment"
)

// Config is a checked trawl.yaml, with defaults filled in. Its paths, apart from
// the tables' sources, are usable as they stand.
type Config struct {
	Store      string            `yaml:"store" doc:"Where releases live: a folder or s3://bucket/prefix. Default: store."`
	DataDir    string            `yaml:"data_dir" doc:"This node's own files: cached parts, the update log and checkpoints. Default: data."`
	DAGs       string            `yaml:"dags" doc:"The folder of stored DAGs, NAME.json each. It may be absent. Default: dags."`
	Models     map[string]string `yaml:"models" doc:"The file of each tree model, by name."`
	Tables     map[string]*Table `yaml:"tables" required:"true" doc:"The tables, by name."`
	Parts      int               `yaml:"parts" doc:"How many parts each table's keys are hashed into. Default: cluster.shards, or 1."`
	Cluster    *Cluster          `yaml:"cluster" doc:"Makes the node a replica of one shard of a cluster."`
	Swap       string            `yaml:"swap" choices:"beside,rolling" doc:"How a node takes a new release: beside the old one (the default), or in a cluster by rolling, which unloads the old one first."`
	Limits     limits.Limits     `yaml:"limits" doc:"The bounds on what one request or source row may ask for."`
	Kafka      *Kafka            `yaml:"kafka" doc:"The Kafka cluster that holds the tables' streams."`
	InlineDAGs string            `yaml:"inline_dags" choices:"admin" doc:"Set to admin, it confines the query token to stored DAGs."`
	TLS        *TLS              `yaml:"tls" doc:"The certificate that a node serves with."`
	Monitoring Monitoring        `yaml:"monitoring" doc:"What a node logs and keeps of its requests."`
	ServedLog  ServedLog         `yaml:"served_log" doc:"Where a node writes the pages of stored DAGs that have a log."`

	Shares        map[string]limits.Share  `yaml:"shares" doc:"The weight and rate limit of stored DAGs, by name. The name inline stands for all DAGs that requests bring."`
	Peers         map[string]*Peer         `yaml:"peers" doc:"Other clusters in which nodes of a DAG may run, by name."`
	FeatureStores map[string]*FeatureStore `yaml:"feature_stores" doc:"Redis hashes for the features operator, by name."`

	Events map[string]*Events `yaml:"events" doc:"Streams of events, by name, each with the tables that it feeds."`

	Aliases map[string]string `yaml:"aliases" doc:"Other names for tables, each with the table that it stands for. A build publishes them."`

	Experiments map[string]experiment.Experiment `yaml:"experiments" doc:"Names that each stand for several stored DAGs, with shares. A build publishes them."`

	Dir string `yaml:"-"` // of the file, where relative sources start
}

// TLS names the files of a node's certificate.
type TLS struct {
	Cert string `yaml:"cert" required:"true" doc:"The PEM file of the certificate chain."`
	Key  string `yaml:"key" required:"true" doc:"The PEM file of its private key."`
}

const maxParts = 4096

// Load reads and checks a config file.
func Load(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no config file %s; name another with -c, or write one with trawl derive", path)
	} else if err != nil {
		return nil, err
	}
	c := &Config{
		Store: "store", DataDir: "data", DAGs: "dags", Parts: 1, Limits: limits.Default(),
		Monitoring: defaultMonitoring(), ServedLog: ServedLog{Bytes: 1 << 30}, Dir: filepath.Dir(path),
	}
	doc := &document{file: path, positions: map[string]position{}}
	if err := doc.decode(data, c); err != nil {
		return nil, err
	}
	if err := c.check(doc); err != nil {
		return nil, err
	}
	c.resolvePaths()
	return c, nil
}

// TableNames lists the tables in name order.
func (c *Config) TableNames() []string { return slices.Sorted(maps.Keys(c.Tables)) }

func (c *Config) resolvePaths() {
	paths := []*string{&c.DataDir, &c.DAGs}
	if !strings.HasPrefix(c.Store, "s3://") {
		paths = append(paths, &c.Store)
	}
	if c.TLS != nil {
		paths = append(paths, &c.TLS.Cert, &c.TLS.Key)
	}
	if c.Cluster != nil {
		paths = append(paths, &c.Cluster.CA)
	}
	if c.Kafka != nil && c.Kafka.TLS != nil {
		paths = append(paths, &c.Kafka.TLS.CA, &c.Kafka.TLS.Cert, &c.Kafka.TLS.Key)
	}
	if c.Kafka != nil && c.Kafka.SASL != nil {
		paths = append(paths, &c.Kafka.SASL.TokenFile)
	}
	for _, path := range paths {
		*path = c.resolve(*path)
	}
	for name, path := range c.Models {
		c.Models[name] = c.resolve(path)
	}
}

func (c *Config) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}
