package plan

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/dag/remote"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/table"
)

// Each cache's budget, in rough bytes.
const (
	cacheBytes       = 128 << 20
	bytesPerTextByte = 16
	bytesPerNode     = 4 << 10
	bytesPerCost     = 8
)

// Cache keeps plans by DAG, catalog, the parameters' types, and the values of
// those that decide the structure. Other values are bound when the plan runs.
type Cache struct {
	operators []*op.Declaration
	limits    *limits.Limits
	documents *otter.Cache[documentKey, *Document]
	plans     *otter.Cache[planKey, *Plan]

	mu       sync.Mutex
	catalogs []*table.Catalog // that plans were last made for, the latest first
}

type documentKey struct{ text, remoteText string }

// Document is a parsed DAG in the cache.
type Document struct {
	*document
	weight uint32

	// Which parameters any plan so far has read as structure. One shows only once a
	// template that uses it is chosen, so the marks grow; each key records them.
	structural []atomic.Bool
}

type planKey struct {
	document  *Document
	catalog   *table.Catalog
	peers     *table.Peers
	clustered bool
	signature string
}

// NewCache makes an empty cache of plans that use the given operators.
func NewCache(operators []*op.Declaration, bounds *limits.Limits) *Cache {
	return &Cache{
		operators: operators,
		limits:    bounds,
		documents: otter.Must(&otter.Options[documentKey, *Document]{
			MaximumWeight: cacheBytes,
			Weigher:       func(_ documentKey, d *Document) uint32 { return d.weight },
		}),
		plans: otter.Must(&otter.Options[planKey, *Plan]{
			MaximumWeight: cacheBytes,
			Weigher: func(key planKey, p *Plan) uint32 {
				own := len(key.signature)*bytesPerTextByte + len(p.Nodes)*bytesPerNode + min(p.cost*bytesPerCost, cacheBytes)
				return key.document.weight + uint32(own)
			},
		}),
	}
}

// Document parses a DAG, with the remote plan, if any, that another cluster sent along.
func (c *Cache) Document(text, remoteText string) (*Document, error) {
	key := documentKey{text, remoteText}
	if cached, ok := c.documents.GetIfPresent(key); ok {
		return cached, nil
	}
	doc, err := parseDocument(text, remoteText, c.operators)
	if err != nil {
		return nil, err
	}
	cached, _ := c.documents.SetIfAbsent(key, &Document{
		document:   doc,
		weight:     uint32(min((len(text)+len(remoteText))*bytesPerTextByte, cacheBytes)),
		structural: make([]atomic.Bool, len(doc.params)),
	})
	return cached, nil
}

// Plan returns a document's plan for a view and a request's bindings. Views of one catalog must
// agree on which tables are remote, except that a cluster's may differ from a single server's.
func (c *Cache) Plan(doc *Document, view table.View, peers *table.Peers, bindings []Binding) (*Plan, error) {
	catalog := view.Catalog()
	_, clustered := view.(remote.Shards)
	key := planKey{document: doc, catalog: catalog, peers: peers, clustered: clustered, signature: doc.signature(bindings)}
	if cached, ok := c.plans.GetIfPresent(key); ok {
		return cached, nil
	}
	c.retireCatalogs(catalog)
	among := *catalog
	among.Peers = peers
	at := site{catalog: &among, remote: view.Remote, clustered: clustered}
	p, err := compile(doc.document, at, c.limits, append([]Binding{}, bindings...))
	if err != nil && doc.received != nil {
		return nil, schemaMismatch(err)
	}
	if err != nil {
		return nil, err
	}
	for _, param := range p.structural {
		doc.structural[param].Store(true)
	}
	key.signature = doc.signature(bindings) // the marks may have grown
	c.plans.Set(key, p)
	return p, nil
}

// retireCatalogs drops the plans of all but the latest few catalogs, which would keep
// their models in memory. A cluster serves several during a swap.
func (c *Cache) retireCatalogs(latest *table.Catalog) {
	const kept = 4
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catalogs = slices.DeleteFunc(c.catalogs, func(other *table.Catalog) bool { return other == latest })
	c.catalogs = slices.Insert(c.catalogs, 0, latest)
	if len(c.catalogs) <= kept {
		return
	}
	c.catalogs = slices.Delete(c.catalogs, kept, len(c.catalogs))
	for key := range c.plans.Keys() {
		if !slices.Contains(c.catalogs, key.catalog) {
			c.plans.Invalidate(key)
		}
	}
}

// signature is all that a plan depends on of the bindings.
func (d *Document) signature(bindings []Binding) string {
	const notData, structure, end = 0xfd, 0xfe, 0xff // no type, and never in UTF-8
	signature := make([]byte, 0, 128)
	for i := range bindings {
		switch b := &bindings[i]; {
		case d.structural[i].Load():
			signature = append(b.appendJSON(append(signature, structure, byte(b.Value.Type()))), end)
		case b.notData != nil:
			signature = append(signature, notData)
		default:
			signature = append(signature, byte(max(d.params[i].Type, b.Value.Type())))
		}
	}
	return string(signature)
}
