package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/internal/store"
)

// Verified is what Verify found sound.
type Verified struct {
	Release int   `json:"release"`
	Files   int   `json:"files"`
	Bytes   int64 `json:"bytes"`
}

// Verify checks every byte of a release, or if that is zero of the current one, and
// reports every file that is damaged or missing.
func Verify(ctx context.Context, s *store.Store, release int, progress Progress) (*Verified, error) {
	latest, err := s.Latest(ctx)
	if err != nil {
		return nil, err
	} else if latest == 0 {
		return nil, errNoRelease
	}
	m, err := s.Read(ctx, cmp.Or(release, latest))
	if err != nil {
		return nil, err
	}
	objects, users := m.Objects(), usersOf(m)
	v := &Verified{Release: m.Release, Files: 1 + len(objects)}
	for _, object := range objects {
		v.Bytes += object.Bytes
	}
	read := &meter{ctx: ctx, report: func(done int64) { progress("verify", done, v.Bytes) }}
	var failures []error
	for _, object := range objects {
		if err := s.Verify(ctx, object, read); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			failures = append(failures, fmt.Errorf("release %d, %s: %w", m.Release, users[object], err))
		}
	}
	return v, errors.Join(failures...)
}

// usersOf says what each object is, for messages.
func usersOf(m *store.Manifest) map[store.Object]string {
	users := map[store.Object]string{}
	for _, name := range slices.Sorted(maps.Keys(m.Tables)) {
		for _, part := range m.Tables[name].Parts {
			users[store.ObjectOf(part)] = fmt.Sprintf("table %s, part %d", name, part.Number)
		}
	}
	for name, object := range m.Models {
		users[object] = "model " + name
	}
	return users
}

// meter counts the bytes written to it, and stops the copy when ctx ends.
type meter struct {
	ctx    context.Context
	done   int64
	report func(done int64)
}

func (m *meter) Write(p []byte) (int, error) {
	m.done += int64(len(p))
	m.report(m.done)
	return len(p), m.ctx.Err()
}
