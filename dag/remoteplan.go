package dag

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// shipment lets a peer, which stores no DAGs, compile the plan of the cluster that calls it.
// The peer compiles its own nodes against its own release.
type shipment struct {
	To       string                          `json:"to"`
	Outlines map[string]*table.CatalogSchema `json:"outlines"` // what the nodes of each other cluster use
	Places   map[string]string               `json:"places"`   // the cluster of each node that is not at home
	Pieces   [][]string                      `json:"pieces"`
	Wanted   []string                        `json:"wanted"` // the columns that anything reads

	// The types that the caller expects those columns to have, in each node of this peer.
	Types map[string]map[string]uint8 `json:"types"`
}

// decodeRemotePlan returns nil for no text.
func decodeRemotePlan(text string) (*shipment, error) {
	if text == "" {
		return nil, nil
	}
	s := new(shipment)
	if json.Unmarshal([]byte(text), s) != nil || s.To == home || s.Outlines[home] == nil {
		return nil, remote.ErrPlanMismatch
	}
	return s, nil
}

// schemaMismatch words the failure to compile what another cluster has compiled.
func schemaMismatch(cause error) error {
	return fault.New(fault.Unavailable, "its release does not fit the plan that it was sent: %v", cause)
}

// meetClusters lists the catalogs that nodes may be compiled against.
func (c *compiler) meetClusters() {
	c.clusters = map[string]*table.Catalog{home: c.catalog}
	if s := c.doc.shipped; s != nil {
		for cluster, outline := range s.Outlines {
			c.clusters[cluster] = outline.Catalog()
		}
		c.self, c.clusters[s.To], c.catalog = s.To, c.catalog, c.clusters[home]
	} else if c.catalog.Peers != nil {
		maps.Copy(c.clusters, c.catalog.Peers.Catalogs)
	}
}

// divide finds the pieces and chains of a plan that has been scheduled.
func (c *compiler) divide() {
	if c.shipped = c.doc.shipped != nil; c.shipped {
		c.receive(c.doc.shipped)
	} else {
		c.cutPieces()
	}
	c.findChains()
	c.named, c.received = c.byName, c.doc.remoteText
	c.wanted = slices.DeleteFunc(keysOf(c.columns), func(name string) bool { return !c.columns[name].Wanted })
	if len(c.pieces) == 0 {
		return
	}
	for _, n := range c.nodes {
		n.exported = c.returns(n) || slices.ContainsFunc(c.graph.Successors[n.index], func(i int32) bool { return c.nodes[i].piece != n.piece })
	}
	if c.shipped {
		return
	}
	c.contract()
	c.shipments = map[string]string{}
	for _, piece := range c.pieces {
		if c.shipments[piece.cluster] == "" {
			c.shipments[piece.cluster] = c.ship(piece.cluster)
		}
	}
}

// ship writes the document that a peer is sent.
func (c *compiler) ship(to string) string {
	s := shipment{To: to, Outlines: map[string]*table.CatalogSchema{}, Places: map[string]string{}, Types: map[string]map[string]uint8{}, Wanted: c.wanted}
	for cluster := range c.clusters {
		if cluster != to {
			s.Outlines[cluster] = c.usedOf(cluster)
		}
	}
	for _, n := range c.nodes {
		if n.cluster != home {
			s.Places[n.name] = n.cluster
		}
		if n.cluster == to {
			s.Types[n.name] = n.typesOf(c.wanted)
		}
	}
	for _, piece := range c.pieces {
		var names []string
		for _, n := range piece.nodes {
			names = append(names, n.name)
		}
		s.Pieces = append(s.Pieces, names)
	}
	return string(must(json.Marshal(s)))
}

// usedOf outlines what the plan uses of a cluster, which may hold hundreds of other tables.
func (c *compiler) usedOf(cluster string) *table.CatalogSchema {
	catalog := c.clusters[cluster]
	if catalog == nil {
		return nil
	}
	var tables, stores, models []string
	for _, n := range c.nodes {
		if n.cluster == cluster {
			tables, stores, models = append(tables, n.tableNames()...), append(stores, n.stores...), append(models, n.models...)
		}
	}
	for _, fetch := range c.fetches {
		tables = append(tables, c.clusters[home].Names[fetch.table])
	}
	o := catalog.Describe()
	keepOnly(o.Tables, tables)
	keepOnly(o.Stores, stores)
	keepOnly(o.Models, models)
	return o
}

func keepOnly[V any](m map[string]V, names []string) {
	maps.DeleteFunc(m, func(name string, _ V) bool { return !slices.Contains(names, name) })
}

func (n *node) tableNames() (names []string) {
	for _, t := range n.tables {
		names = append(names, n.catalog.Names[t])
	}
	return names
}

func (n *node) typesOf(columns []string) map[string]uint8 {
	types := map[string]uint8{}
	for _, name := range columns {
		if t, has := n.columns.types[name]; has {
			types[name] = uint8(t)
		}
	}
	return types
}

// receive takes the caller's pieces, and checks that this release gives what it expects.
func (c *compiler) receive(s *shipment) {
	for _, name := range s.Wanted {
		c.column(name).Wanted = true
	}
	for _, names := range s.Pieces {
		if len(names) == 0 {
			refuse(remote.ErrPlanMismatch)
		}
		piece := &peerPiece{cluster: s.Places[names[0]]}
		for _, name := range names {
			n := c.byName[name]
			if n == nil || n.cluster != piece.cluster {
				refuse(remote.ErrPlanMismatch)
			}
			if !n.away && !maps.Equal(n.typesOf(s.Wanted), s.Types[name]) {
				refuse(fault.At(name, fault.Bad("its columns have changed")))
			}
			n.piece, piece.nodes = piece, append(piece.nodes, n)
		}
		c.addPiece(piece)
	}
}
