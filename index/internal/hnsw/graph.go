// Package hnsw is a hierarchical navigable small-world graph over quantised vectors, held
// in flat arrays.
package hnsw

import (
	"slices"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/index/internal/quant"
)

// MaxM is the most links that a row may have on an upper layer. The bottom layer allows twice as many.
const MaxM = 128

// Graph links rows to their neighbours. A list of links has a fixed size and is padded with its owner's row, which a
// walk has always visited already, so it needs no length.
type Graph struct {
	codes  *quant.Codes
	m      int
	entry  uint32
	bottom []uint32 // 2m links for each row
	first  []uint32 // a row's lists in upper are first[row] up to first[row+1], one for each layer from 1
	upper  []uint32 // lists of m links
}

// Use makes searches measure by other codes of the same rows.
func (g *Graph) Use(codes *quant.Codes) { g.codes = codes }

// height returns the top layer that row is on.
func (g *Graph) height(row uint32) int { return int(g.first[row+1] - g.first[row]) }

// list returns the padded links of row on a layer.
func (g *Graph) list(row uint32, layer int) []uint32 {
	if layer == 0 {
		return g.bottom[int(row)*2*g.m:][:2*g.m]
	}
	if layer > g.height(row) {
		return nil
	}
	return g.upper[(int(g.first[row])+layer-1)*g.m:][:g.m]
}

// links returns list without its padding.
func (g *Graph) links(row uint32, layer int) []uint32 {
	list := g.list(row, layer)
	if end := slices.Index(list, row); end >= 0 {
		return list[:end]
	}
	return list
}

func (g *Graph) setLinks(row uint32, layer int, links []uint32) {
	list := g.list(row, layer)
	for i := copy(list, links); i < len(list); i++ {
		list[i] = row
	}
}

// Write adds the graph to w.
func (g *Graph) Write(w *flat.Writer) {
	flat.Put(w, []uint32{uint32(g.m), g.entry})
	flat.Put(w, g.bottom)
	flat.Put(w, g.first)
	flat.Put(w, g.upper)
}

// Read reads what Write wrote, and checks that every link leads to a row of codes.
func Read(r *flat.Reader, codes *quant.Codes) (*Graph, error) {
	n := codes.Len()
	head := flat.Take[uint32](r, 2)
	if r.Failed() || head[0] < 2 || head[0] > MaxM || int(head[1]) >= n {
		return nil, flat.ErrDamaged
	}
	g := &Graph{codes: codes, m: int(head[0]), entry: head[1]}
	g.bottom = flat.Take[uint32](r, n*2*g.m)
	g.first = flat.Take[uint32](r, n+1)
	if r.Failed() || !slices.IsSorted(g.first) {
		return nil, flat.ErrDamaged
	}
	g.upper = flat.Take[uint32](r, int(g.first[n])*g.m)
	if r.Failed() || !flat.AllBelow(g.bottom, n) || !flat.AllBelow(g.upper, n) {
		return nil, flat.ErrDamaged
	}
	return g, nil
}
