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
	bytesPerExpanded = 80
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
				own := len(key.signature)*bytesPerTextByte + len(p.Nodes)*bytesPerNode +
					min(p.cost*bytesPerCost+p.expanded*bytesPerExpanded, cacheBytes/2)
				return key.document.weight + uint32(own)
			},
		}),
	}
}

// Parsed returns what Document has lately returned for a text, or nil.
func (c *Cache) Parsed(text, remoteText string) *Document {
	cached, _ := c.documents.GetIfPresent(documentKey{text, remoteText})
	return cached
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

// Plan returns a document's plan for a view and a request's bindings, or else the compilation that makes it.
// Views of one catalog must agree on which tables are remote, except that a cluster's may differ from a single
// server's.
func (c *Cache) Plan(doc *Document, view table.View, peers *table.Peers, bindings []Binding) (*Plan, *Compilation) {
	catalog := view.Catalog()
	_, clustered := view.(remote.Shards)
	key := planKey{document: doc, catalog: catalog, peers: peers, clustered: clustered, signature: doc.signature(bindings)}
	if cached, ok := c.plans.GetIfPresent(key); ok {
		return cached, nil
	}
	job := &Compilation{cache: c, key: key, bindings: append([]Binding{}, bindings...)}
	for i := range catalog.Names {
		job.remote = append(job.remote, view.Remote(i))
	}
	return nil, job
}

// Compilation is a plan that is still to be made. It holds no view.
type Compilation struct {
	cache    *Cache
	key      planKey
	bindings []Binding
	remote   []bool // by table
}

// Run makes the plan and caches it, unless another request has by now. It calls pace every so often, and ends
// with its error.
func (job *Compilation) Run(pace func() error) (*Plan, error) {
	c, key, doc := job.cache, job.key, job.key.document
	key.signature = doc.signature(job.bindings)
	if cached, ok := c.plans.GetIfPresent(key); ok {
		return cached, nil
	}
	c.retireCatalogs(key.catalog)
	among := *key.catalog
	among.Peers = key.peers
	at := site{catalog: &among, remote: func(table int) bool { return job.remote[table] }, clustered: key.clustered}
	var stopped error
	p, err := compile(doc.document, at, c.limits, job.bindings, func() error {
		stopped = pace()
		return stopped
	})
	switch {
	case stopped != nil:
		return nil, stopped
	case err != nil && doc.received != nil:
		return nil, schemaMismatch(err)
	case err != nil:
		return nil, err
	}
	for _, param := range p.structural {
		doc.structural[param].Store(true)
	}
	key.signature = doc.signature(job.bindings) // the marks may have grown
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
