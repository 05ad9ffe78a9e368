package plan

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// remotePlan lets a peer, which stores no DAGs, compile the plan of the cluster that calls it.
// The peer compiles its own nodes against its own release.
type remotePlan struct {
	To        string                          `json:"to"`
	Schemas   map[string]*table.CatalogSchema `json:"schemas"`   // what the nodes of each other cluster use
	Placement map[string]string               `json:"placement"` // the cluster of each node that is not local
	Fragments [][]string                      `json:"fragments"`
	Wanted    []string                        `json:"wanted"`           // the columns that anything reads
	Stored    map[string]string               `json:"stored,omitempty"` // the stored DAGs that it uses as templates

	// The types that the caller expects those columns to have, in each node of this peer.
	Types map[string]map[string]uint8 `json:"types"`
}

// decodeRemotePlan returns nil for no text.
func decodeRemotePlan(text string) (*remotePlan, error) {
	if text == "" {
		return nil, nil
	}
	s := new(remotePlan)
	if json.Unmarshal([]byte(text), s) != nil || s.To == local || s.Schemas[local] == nil {
		return nil, remote.ErrPlanMismatch
	}
	return s, nil
}

// schemaMismatch words the failure to compile what another cluster has compiled.
func schemaMismatch(cause error) error {
	return fault.New(fault.Unavailable, "its release does not fit the plan that it was sent: %v", cause)
}

// listClusters lists the catalogs that nodes may be compiled against.
func (c *compiler) listClusters() {
	c.clusters = map[string]*table.Catalog{local: c.catalog}
	if s := c.doc.received; s != nil {
		for cluster, schema := range s.Schemas {
			c.clusters[cluster] = schema.Catalog()
		}
		c.self = s.To
		c.clusters[s.To] = c.catalog
		c.catalog = c.clusters[local]
	} else if c.catalog.Peers != nil {
		maps.Copy(c.clusters, c.catalog.Peers.Catalogs)
	}
}

// divide finds the fragments and chains of a plan that has been scheduled.
func (c *compiler) divide() {
	if c.doc.received != nil {
		c.receive(c.doc.received)
	} else {
		c.partition()
	}
	c.findChains()
	c.Wanted = slices.DeleteFunc(keysOf(c.columns), func(name string) bool { return !c.columns[name].Wanted })
	if len(c.Fragments) == 0 {
		return
	}
	for _, n := range c.Nodes {
		outside := func(i int32) bool { return c.Nodes[i].Fragment != n.Fragment }
		n.Exported = c.returns(n) || slices.ContainsFunc(c.Graph.Successors[n.Index], outside)
	}
	if c.doc.received != nil {
		return
	}
	c.collapse()
	c.RemotePlans = map[string]string{}
	for _, fragment := range c.Fragments {
		if c.RemotePlans[fragment.Cluster] == "" {
			c.RemotePlans[fragment.Cluster] = c.encodeRemotePlan(fragment.Cluster)
		}
	}
}

// encodeRemotePlan writes the remote plan that a peer is sent.
func (c *compiler) encodeRemotePlan(to string) string {
	s := remotePlan{
		To: to, Schemas: map[string]*table.CatalogSchema{}, Placement: map[string]string{},
		Types: map[string]map[string]uint8{}, Wanted: c.Wanted, Stored: c.stored.texts,
	}
	for cluster := range c.clusters {
		if cluster != to {
			s.Schemas[cluster] = c.usedOf(cluster)
		}
	}
	for _, n := range c.Nodes {
		if n.Cluster != local {
			s.Placement[n.Name] = n.Cluster
		}
		if n.Cluster == to {
			s.Types[n.Name] = n.typesOf(c.Wanted)
		}
	}
	for _, fragment := range c.Fragments {
		var names []string
		for _, n := range fragment.Nodes {
			names = append(names, n.Name)
		}
		s.Fragments = append(s.Fragments, names)
	}
	return string(must(json.Marshal(s)))
}

// usedOf describes what the plan uses of a cluster, which may hold hundreds of other tables.
func (c *compiler) usedOf(cluster string) *table.CatalogSchema {
	catalog := c.clusters[cluster]
	if catalog == nil {
		return nil
	}
	var tables, stores, models []string
	for _, n := range c.Nodes {
		if n.Cluster == cluster {
			tables = append(tables, n.TableNames()...)
			stores = append(stores, n.stores...)
			models = append(models, n.models...)
		}
	}
	for _, fetch := range c.Fetches {
		tables = append(tables, c.clusters[local].Names[fetch.Table])
	}
	o := catalog.Describe()
	keepOnly(o.Tables, tables)
	maps.DeleteFunc(o.Aliases, func(_, name string) bool { return o.Tables[name] == nil })
	keepOnly(o.Stores, stores)
	keepOnly(o.Models, models)
	return o
}

func keepOnly[V any](m map[string]V, names []string) {
	maps.DeleteFunc(m, func(name string, _ V) bool { return !slices.Contains(names, name) })
}

func (n *Node) typesOf(columns []string) map[string]uint8 {
	types := map[string]uint8{}
	for _, name := range columns {
		if t, has := n.columns.types[name]; has {
			types[name] = uint8(t)
		}
	}
	return types
}

// receive takes the caller's fragments, and checks that this release gives what it expects.
func (c *compiler) receive(s *remotePlan) {
	for _, name := range s.Wanted {
		c.column(name).Wanted = true
	}
	for _, names := range s.Fragments {
		if len(names) == 0 {
			bailOut(remote.ErrPlanMismatch)
		}
		fragment := &Fragment{Cluster: s.Placement[names[0]]}
		for _, name := range names {
			n := c.Named[name]
			if n == nil || n.Cluster != fragment.Cluster || n.Fragment != nil {
				bailOut(remote.ErrPlanMismatch)
			}
			if !n.Remote && !maps.Equal(n.typesOf(s.Wanted), s.Types[name]) {
				bailOut(fault.At(name, fault.Bad("its columns have changed")))
			}
			n.Fragment = fragment
			fragment.Nodes = append(fragment.Nodes, n)
		}
		c.addFragment(fragment)
		if fragment.Cluster == c.self {
			c.scheduleFragment(fragment)
		}
	}
}
