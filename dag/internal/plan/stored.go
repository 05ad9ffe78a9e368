package plan

import (
	"fmt"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
)

// storedPrefix starts the name of a template that is a stored DAG.
const storedPrefix = "dags/"

// storedTemplates is the stored DAGs that a plan uses as templates.
type storedTemplates struct {
	texts  map[string]string // a peer is sent these, as it has none
	bodies map[string]*body
}

// findTemplate returns one of a scope's own templates, or else a stored DAG.
func findTemplate(s *scope, name string) *body {
	if own := s.body.templates[name]; own != nil {
		return own
	}
	available := s.site.catalog.DAGs
	if s.doc.received != nil {
		available = s.doc.received.Stored
	}
	stored, isStored := strings.CutPrefix(name, storedPrefix)
	text, exists := available[stored]
	if !isStored || !exists {
		known := keysOf(s.body.templates)
		for other := range available {
			known = append(known, storedPrefix+other)
		}
		bailOut(fault.Unknown("template", name, sortedSet(known)))
	}
	if s.stored.bodies == nil {
		s.stored = storedTemplates{map[string]string{}, map[string]*body{}}
	}
	if s.stored.bodies[stored] == nil {
		s.spend(len(text))
		doc, err := parseDocument(text, "", s.doc.operators)
		if err != nil {
			bailOut(fmt.Errorf("the stored DAG %s: %w", stored, err))
		}
		doc.output = doc.outputs[0]
		s.stored.texts[stored] = text
		s.stored.bodies[stored] = &doc.body
	}
	return s.stored.bodies[stored]
}
