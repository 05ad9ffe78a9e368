package dag

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/trawl/trawl/dag/op"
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

// planCache keeps plans by DAG, catalog, the parameters' types, and the values of
// those that decide the structure. Other values are bound when the plan runs.
type planCache struct {
	operators []*op.Declaration
	limits    *limits.Limits
	documents *otter.Cache[documentKey, *cachedDocument]
	plans     *otter.Cache[planKey, *plan]

	mu       sync.Mutex
	catalogs []*table.Catalog // that plans were last made for, the latest first
}

type documentKey struct{ text, remoteText string }

type cachedDocument struct {
	*document
	weight uint32

	// Which parameters any plan so far has read as structure. One shows only once a
	// template that uses it is chosen, so the marks grow; each key records them.
	structural []atomic.Bool
}

type planKey struct {
	document  *cachedDocument
	catalog   *table.Catalog
	peers     *table.Peers
	signature string
}

func newPlanCache(operators []*op.Declaration, bounds *limits.Limits) *planCache {
	return &planCache{
		operators: operators,
		limits:    bounds,
		documents: otter.Must(&otter.Options[documentKey, *cachedDocument]{
			MaximumWeight: cacheBytes,
			Weigher:       func(_ documentKey, d *cachedDocument) uint32 { return d.weight },
		}),
		plans: otter.Must(&otter.Options[planKey, *plan]{
			MaximumWeight: cacheBytes,
			Weigher: func(key planKey, p *plan) uint32 {
				return key.document.weight + uint32(len(key.signature)*bytesPerTextByte+len(p.nodes)*bytesPerNode+min(p.cost*bytesPerCost, cacheBytes))
			},
		}),
	}
}

func (c *planCache) document(text, remoteText string) (*cachedDocument, error) {
	key := documentKey{text, remoteText}
	if cached, ok := c.documents.GetIfPresent(key); ok {
		return cached, nil
	}
	doc, err := parseDocument(text, remoteText, c.operators)
	if err != nil {
		return nil, err
	}
	cached, _ := c.documents.SetIfAbsent(key, &cachedDocument{
		document:   doc,
		weight:     uint32(min((len(text)+len(remoteText))*bytesPerTextByte, cacheBytes)),
		structural: make([]atomic.Bool, len(doc.params)),
	})
	return cached, nil
}

func (c *planCache) plan(doc *cachedDocument, catalog *table.Catalog, peers *table.Peers, bindings []binding) (*plan, error) {
	if cached, ok := c.plans.GetIfPresent(doc.key(catalog, peers, bindings)); ok {
		return cached, nil
	}
	c.retireCatalogs(catalog)
	among := *catalog
	among.Peers = peers
	p, err := compile(doc.document, &among, c.limits, append([]binding{}, bindings...))
	if err != nil {
		return nil, err
	}
	for _, param := range p.structural {
		doc.structural[param].Store(true)
	}
	c.plans.Set(doc.key(catalog, peers, bindings), p)
	return p, nil
}

// retireCatalogs drops the plans of all but the latest few catalogs, which would keep
// their models in memory. A cluster serves several during a swap.
func (c *planCache) retireCatalogs(latest *table.Catalog) {
	const kept = 4
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catalogs = slices.DeleteFunc(c.catalogs, func(other *table.Catalog) bool { return other == latest })
	if c.catalogs = slices.Insert(c.catalogs, 0, latest); len(c.catalogs) <= kept {
		return
	}
	c.catalogs = slices.Delete(c.catalogs, kept, len(c.catalogs))
	for key := range c.plans.Keys() {
		if !slices.Contains(c.catalogs, key.catalog) {
			c.plans.Invalidate(key)
		}
	}
}

func (d *cachedDocument) key(catalog *table.Catalog, peers *table.Peers, bindings []binding) planKey {
	const notData, structure, end = 0xfd, 0xfe, 0xff // no type, and never in UTF-8
	signature := make([]byte, 0, 128)
	for i := range bindings {
		switch b := &bindings[i]; {
		case d.structural[i].Load():
			signature = append(b.appendJSON(append(signature, structure, byte(b.value.Type()))), end)
		case b.notData != nil:
			signature = append(signature, notData)
		default:
			signature = append(signature, byte(max(d.params[i].Type, b.value.Type())))
		}
	}
	return planKey{d, catalog, peers, string(signature)}
}
