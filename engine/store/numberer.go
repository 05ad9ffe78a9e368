package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/table"
)

// NumberIDs gives next the numbering of its tables and stores the files, unless it has that already. It reads the ids of
// the parts that current has too from that one's numbering, where it is sound.
func (s *Store) NumberIDs(ctx context.Context, current, next *Manifest) error {
	if next.Numbering.fits(next) {
		return nil
	}
	scratch, err := s.Scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	n := &numberer{store: s, release: next, downloads: folder(scratch), numbers: index.Numberer{Dir: scratch, MostIDs: mostNumberedIDs}}
	defer n.oldIDs.Close()
	n.openOld(ctx, current.Numbering)
	for _, name := range next.toNumber() {
		if err := n.add(ctx, name); err != nil {
			return fmt.Errorf("numbering the ids of table %s: %w", name, err)
		}
	}
	next.Numbering = n.made
	return nil
}

// DropDamagedNumbering has NumberIDs write a release's numbering again if any of its files is damaged or missing.
func (s *Store) DropDamagedNumbering(ctx context.Context, m *Manifest) {
	if !s.areSound(ctx, m.Numbering.objects()) {
		m.Numbering = nil
	}
}

func (s *Store) areSound(ctx context.Context, objects []Object) bool {
	return !slices.ContainsFunc(objects, func(o Object) bool { return s.Verify(ctx, o, io.Discard) != nil })
}

// numberer makes one release's numbering.
type numberer struct {
	store   *Store
	release *Manifest
	numbers index.Numberer
	made    Numbering

	downloads folder

	old      Numbering // as far as its ids could be read
	oldIDs   index.NumberedIDs
	oldParts map[string]NumberedPart
}

func (n *numberer) openOld(ctx context.Context, old Numbering) {
	n.oldParts = map[string]NumberedPart{}
	for _, t := range old {
		if t.Count > 0 {
			file, err := n.fetch(ctx, t.IDsFile())
			if err != nil || n.oldIDs.Add(ctx, file) != nil {
				return
			}
		}
		n.old = append(n.old, t)
		for _, p := range t.Parts {
			n.oldParts[p.Part] = p
		}
	}
}

func (n *numberer) add(ctx context.Context, name string) error {
	if t, unchanged := n.unchanged(ctx, name); unchanged {
		n.made = append(n.made, t)
		return n.keep(ctx, t)
	}
	parts := n.release.Tables[name].partsWithRows()
	opened := make([]*index.PartIDs, len(parts))
	for i, part := range parts {
		var err error
		if opened[i], err = n.open(ctx, part); err != nil {
			return err
		}
		defer opened[i].Close()
	}
	written, err := n.numbers.Add(ctx, opened)
	if err != nil {
		return err
	}
	t := NumberedTable{Name: name, Count: int(written.IDs.Rows), IDs: ObjectOf(written.IDs), Lists: written.Lists}
	for i, file := range written.Numbers {
		t.Parts = append(t.Parts, NumberedPart{Part: parts[i].Checksum, Numbers: ObjectOf(file)})
	}
	n.made = append(n.made, t)
	if t.Count > 0 {
		return n.store.PutParts(ctx, append(written.Numbers, written.IDs))
	}
	return n.store.PutParts(ctx, written.Numbers)
}

// unchanged returns the next table of the old numbering, if it has the same parts and the same ids came before it.
func (n *numberer) unchanged(ctx context.Context, name string) (NumberedTable, bool) {
	at := len(n.made)
	if at >= len(n.old) || !n.old[at].isOf(name, n.release) ||
		!slices.EqualFunc(n.made, n.old[:at], func(a, b NumberedTable) bool { return a.IDs == b.IDs }) {
		return NumberedTable{}, false
	}
	return n.old[at], n.store.areSound(ctx, n.old[at].Objects())
}

func (n *numberer) keep(ctx context.Context, t NumberedTable) (err error) {
	file := t.IDsFile()
	if t.Count > 0 {
		if file, err = n.fetch(ctx, file); err != nil {
			return err
		}
	}
	return n.numbers.Keep(ctx, file)
}

// open reads a part itself only if the old numbering cannot give its ids.
func (n *numberer) open(ctx context.Context, part table.Part) (*index.PartIDs, error) {
	if old, has := n.oldParts[part.Checksum]; has {
		if file, err := n.fetch(ctx, old.File()); err == nil {
			if opened, err := n.oldIDs.OpenPartIDs(ctx, file); err == nil {
				return opened, nil
			}
		}
	}
	file, err := n.fetch(ctx, part)
	if err != nil {
		return nil, err
	}
	return index.OpenPartIDs(ctx, file)
}

// fetch is Store.Fetch, but adds nothing to the cache, which on a machine with no node would only grow.
func (n *numberer) fetch(ctx context.Context, file table.Part) (table.Part, error) {
	s, object := n.store, ObjectOf(file)
	for _, at := range []folder{s.local, n.downloads} {
		if file.Path = at.path(object.Name()); !s.remote || copyChecked(ctx, io.Discard, at, object) == nil {
			return file, nil
		}
	}
	return file, cacheObject(ctx, s.files, n.downloads, object)
}
