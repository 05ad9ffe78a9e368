package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/table"
)

// local is the name, among clusters, of the one that the request came to.
const local = ""

// placeNode chooses the cluster that a node will run in, and compiles it for that one.
func (s *scope) placeNode(name string, spec *nodeSpec) (n *Node) {
	cluster := must(s.clusterOf(name, spec))
	bailOut(s.compileIn(cluster, func() { n = s.compileNode(name, spec, cluster) }))
	return n
}

// clusterOf returns the cluster that a node names, or else one that has its tables.
func (s *scope) clusterOf(name string, spec *nodeSpec) (string, error) {
	if received := s.doc.received; received != nil {
		return received.Placement[name], nil
	}
	named := local
	args := &arguments{scope: s, declared: op.Common, given: spec.args}
	err := catch(func() { named = args.Name(op.Cluster.Name) })
	switch _, known := s.clusters[named]; {
	case errors.Is(err, errUnknown): // only a request can tell where, and so against what
		return unnamed, nil
	case err != nil:
		return "", err
	case !known:
		return "", fault.Unknown("peer cluster", named, keysOf(s.clusters)[1:])
	case named != local:
		return named, nil
	}
	return s.clusterWith(s.tablesOfNode(spec))
}

// unnamed stands, in a check, for a peer that a parameter will name.
const unnamed = "$"

// compileIn runs part of a compilation against a cluster's catalog.
func (c *compiler) compileIn(cluster string, part func()) error {
	outer := c.catalog
	c.catalog = c.clusters[cluster]
	defer func() { c.catalog = outer }()
	err := catch(part)
	if err != nil && cluster != c.self && cluster != local && fault.From(err).Node == "" {
		return fmt.Errorf("in the peer cluster %s: %w", cluster, err)
	}
	return err
}

// clusterWith returns the first cluster that has all of some tables: this one, then the peers
// by name. A peer that has never answered gets what no other can take.
func (c *compiler) clusterWith(tables []string) (string, error) {
	var lacks []string
	var silent string
	for _, cluster := range keysOf(c.clusters) {
		catalog := c.clusters[cluster]
		if catalog == nil {
			silent = cmp.Or(silent, cluster)
			continue
		}
		lacked, found := firstMissing(tables, catalog.NamesAndAliases())
		if !found {
			return cluster, nil
		}
		lacks = append(lacks, fmt.Sprintf("%s lacks %s", cmp.Or(cluster, "this one"), lacked))
	}
	if silent != "" {
		return silent, nil
	}
	all := c.allTables()
	if unknown, found := firstMissing(tables, all); found {
		return "", fault.Unknown("table", unknown, all)
	}
	return "", fault.Bad("no single cluster holds all the tables that it reads: %s", strings.Join(lacks, ", "))
}

func firstMissing(names, among []string) (string, bool) {
	for _, name := range names {
		if !slices.Contains(among, name) {
			return name, true
		}
	}
	return "", false
}

func (c *compiler) allTables() (names []string) {
	for _, catalog := range c.clusters {
		if catalog != nil {
			names = append(names, catalog.NamesAndAliases()...)
		}
	}
	return sortedSet(names)
}

// outputTable finds a table whose fields are returned, which only this cluster's can be.
func (c *compiler) outputTable(name string) int {
	if c.catalog.Index(name) < 0 && slices.Contains(c.allTables(), name) {
		bailOut(fault.Bad(
			"the table %q is in a peer cluster; bring its fields in with a join, and return those columns", name))
	}
	return must(c.catalog.Find(name, table.KV))
}
