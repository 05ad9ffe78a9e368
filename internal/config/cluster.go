package config

import (
	"cmp"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/discovery"
)

// Cluster makes a node one of many.
type Cluster struct {
	Name           string        `yaml:"name" doc:"Nodes of one name serve one store together. Default: main."`
	ZooKeeper      []string      `yaml:"zookeeper" required:"true" doc:"The HOST:PORT of the ZooKeeper servers."`
	Shards         int           `yaml:"shards" doc:"How many shards the tables are split among: a divisor of parts. Default: 1."`
	Zone           string        `yaml:"zone" doc:"Where this node runs. It prefers replicas of the same zone."`
	Advertise      string        `yaml:"advertise" doc:"The HOST or HOST:PORT at which others reach this node's RPC. Default: where it listens, or else its host name."`
	Auth           *Auth         `yaml:"auth" doc:"A login for ZooKeeper's digest scheme. Without it, anyone who reaches ZooKeeper can register."`
	CA             string        `yaml:"ca" doc:"With tls, the PEM file of an authority to trust in other nodes, besides the system's and this node's own chain."`
	SessionTimeout time.Duration `yaml:"session_timeout" doc:"How long a silent node stays in ZooKeeper. Default: 10s."`
	Drain          time.Duration `yaml:"drain" doc:"How long a node goes on answering after it has said that it is leaving. Default: 2s."`
}

// Auth is a login.
type Auth struct {
	Username string `yaml:"username" required:"true" doc:"The user to log in as."`
	Password string `yaml:"password" required:"true" doc:"The password, best given as an environment variable."`

	PreviousPassword string `yaml:"previous_password" doc:"While the password is being changed, the one before it."`
}

const defaultDrain = 2 * time.Second

// checkCluster also fills in its defaults, and that of parts.
func (c *Config) checkCluster(d *document) error {
	cluster := c.Cluster
	if cluster == nil {
		if c.Swap == "rolling" {
			return d.wrongf("swap", "only a cluster can roll, with two replicas of each shard")
		}
		return nil
	}
	cluster.Name, cluster.Drain = cmp.Or(cluster.Name, "main"), cmp.Or(cluster.Drain, defaultDrain)
	if !d.has("cluster.shards") {
		cluster.Shards = 1
	}
	if !d.has("parts") {
		c.Parts = cluster.Shards
	}
	if err := discovery.CheckName(cluster.Name); err != nil {
		return d.wrong("cluster.name", err)
	}
	if err := discovery.CheckServers(cluster.ZooKeeper); err != nil {
		return d.wrong("cluster.zookeeper", err)
	}
	switch auth := cluster.Auth; {
	case cluster.Shards < 1 || cluster.Shards > maxParts:
		return d.wrongf("cluster.shards", "must be from 1 to %d", maxParts)
	case c.Parts%cluster.Shards != 0:
		return d.wrongf("cluster.shards", "must be a divisor of parts, which is %d", c.Parts)
	case cluster.SessionTimeout != 0 && cluster.SessionTimeout < time.Second:
		return d.wrongf("cluster.session_timeout", "must be at least 1s")
	case auth != nil && (auth.Username == "" || auth.Password == "" || strings.Contains(auth.Username, ":")):
		return d.wrongf("cluster.auth", "needs a username with no colon in it, and a password")
	}
	return nil
}
