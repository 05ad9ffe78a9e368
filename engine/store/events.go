package store

import (
	"slices"

	"github.com/trawl/trawl/internal/source/spec"
)

// Feed returns how the table takes a stream's events, or nil if it does not.
func (t Table) Feed(stream string) *spec.Feed {
	for i := range t.Feeds {
		if t.Feeds[i].Stream.Name == stream {
			return &t.Feeds[i]
		}
	}
	return nil
}

// EventStreams names the release's streams of events, in order.
func (m *Manifest) EventStreams() (names []string) {
	for _, t := range m.Tables {
		for _, feed := range t.Feeds {
			names = append(names, feed.Stream.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// EventsPrefix goes before the name of a stream of events, where a table's could stand.
const EventsPrefix = "events/"

// Selects reports whether a table is among those that a name stands for: its own, an alias, or that of a stream
// after EventsPrefix. No name stands for all.
func (m *Manifest) Selects(name, table string) bool {
	fedBy := func(f spec.Feed) bool { return EventsPrefix+f.Stream.Name == name }
	return name == "" || m.Aliases.Resolve(name) == table || slices.ContainsFunc(m.Tables[table].Feeds, fedBy)
}
