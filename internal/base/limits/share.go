package limits

import (
	"cmp"
	"sync"
)

// Inline names the share of all DAGs that requests bring with them.
const Inline = "inline"

// MaxWeight is the highest weight of a share.
const MaxWeight = 1000

// Share is one DAG's entry in the shares section of trawl.yaml.
type Share struct {
	Weight int `yaml:"weight" doc:"Its part of the workers' time while several DAGs want more than there is, from 1 to 1000. Default: 1."`
	Rate   int `yaml:"rate" doc:"How many of its requests each node takes in a second. Default: any number."`
}

// InProgress counts requests by their stored DAG, or none. The zero value counts none.
type InProgress struct {
	mu    sync.Mutex
	byDAG map[string]int
	total int
}

// Enter counts a request until Leave. Once there are most, it refuses those of a DAG that has its share of them.
func (p *InProgress) Enter(dag string, most int, shares map[string]Share) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.total >= most {
		weight := func(dag string) int { return cmp.Or(shares[cmp.Or(dag, Inline)].Weight, 1) }
		weights := 0
		for other := range p.byDAG {
			weights += weight(other)
		}
		if p.total >= 2*most || p.byDAG[dag]*weights >= most*weight(dag) {
			return false
		}
	}
	if p.byDAG == nil {
		p.byDAG = map[string]int{}
	}
	p.byDAG[dag]++
	p.total++
	return true
}

// Leave ends a request that has entered.
func (p *InProgress) Leave(dag string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total--
	p.byDAG[dag]--
	if p.byDAG[dag] == 0 {
		delete(p.byDAG, dag)
	}
}
