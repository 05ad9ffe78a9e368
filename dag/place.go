package dag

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

// home is the name, among clusters, of the one that the request came to.
const home = ""

// findTable looks a table up in the cluster that is being tried.
func (c *compiler) findTable(name string, kinds ...table.Kind) int {
	t, err := c.catalog.Find(name, kinds...)
	if err != nil && !slices.Contains(c.catalog.Names, name) {
		c.lacked = name
	}
	refuse(err)
	return t
}

// Store implements op.Compiler.
func (a *arguments) Store(name string) table.FeatureStore {
	given, stores := a.Name(name), a.scope.catalog.Stores
	if stores[given].Schema == nil {
		refuse(fault.Unknown("feature store", given, keysOf(stores)))
	}
	a.node.stores = append(a.node.stores, given)
	return stores[given]
}

// placeNode compiles a node for the cluster that it will run in.
func (s *scope) placeNode(name string, spec *nodeSpec) (n *node) {
	compileNode := func(cluster string) { n = s.compileNode(name, spec, cluster) }
	if shipped := s.doc.shipped; shipped != nil {
		refuse(s.tryIn(shipped.Places[name], compileNode))
		return n
	}
	named := home
	err := attempt(func() { named = (&arguments{scope: s, declared: op.Common, given: spec.args}).Name(op.Cluster.Name) })
	switch _, isPeer := s.clusters[named]; {
	case errors.Is(err, errUnknown): // only a request can tell where, and so against what
		s.clusters[unnamed] = nil
		err = s.tryIn(unnamed, compileNode)
		delete(s.clusters, unnamed)
	case err != nil:
	case !isPeer:
		err = fault.Unknown("peer cluster", named, keysOf(s.clusters)[1:])
	case named != home:
		err = s.tryIn(named, compileNode)
	default:
		err = s.wherever(compileNode)
	}
	refuse(err)
	return n
}

// unnamed stands, in a check, for a peer that a parameter will name.
const unnamed = "$"

// tryIn runs part of a compilation against a cluster's catalog.
func (c *compiler) tryIn(cluster string, part func(cluster string)) error {
	outer := c.catalog
	c.catalog = c.clusters[cluster]
	defer func() { c.catalog = outer }()
	err := attempt(func() { part(cluster) })
	if err != nil && cluster != c.self && cluster != home && fault.From(err).Node == "" {
		return fmt.Errorf("in the peer cluster %s: %w", cluster, err)
	}
	return err
}

// wherever compiles something for the first cluster that has all its tables: this one, then
// the peers by name. A peer that has never answered gets what no other can take.
func (c *compiler) wherever(part func(cluster string)) error {
	var lacks, needed []string
	var silent string
	var unknown error
	for _, cluster := range keysOf(c.clusters) {
		catalog := c.clusters[cluster]
		if catalog == nil {
			silent = cmp.Or(silent, cluster)
			continue
		}
		at := slices.IndexFunc(needed, func(name string) bool { return !slices.Contains(catalog.Names, name) })
		if at < 0 {
			c.lacked = ""
			if err := c.tryIn(cluster, part); err == nil || c.lacked == "" || fault.From(err).Node != "" {
				return err
			}
			if all := c.allTables(); !slices.Contains(all, c.lacked) {
				unknown = fault.Unknown("table", c.lacked, all)
			}
			at, needed = len(needed), append(needed, c.lacked)
		}
		lacks = append(lacks, fmt.Sprintf("%s lacks %s", cmp.Or(cluster, "this one"), needed[at]))
	}
	switch {
	case silent != "":
		return c.tryIn(silent, part)
	case unknown != nil:
		return unknown
	}
	return fault.Bad("no single cluster holds all the tables that it reads: %s", strings.Join(lacks, ", "))
}

func (c *compiler) allTables() (names []string) {
	for _, catalog := range c.clusters {
		if catalog != nil {
			names = append(names, catalog.Names...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// outputTable finds a table whose fields are returned, which only this cluster's can be.
func (c *compiler) outputTable(name string) int {
	if !slices.Contains(c.catalog.Names, name) && slices.Contains(c.allTables(), name) {
		refuse(fault.Bad("the table %q is in a peer cluster; bring its fields in with a join, and return those columns", name))
	}
	return must(c.catalog.Find(name, table.KV))
}
