package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trawl/trawl/engine/store"
)

// Verified is what Verify found sound.
type Verified struct {
	Release store.Number `json:"release"`
	Files   int          `json:"files"`
	Bytes   int64        `json:"bytes"`
}

// Verify checks every byte of some releases, or with none of the current one, and
// reports every file that is damaged or missing. Release is the last of them.
func Verify(ctx context.Context, s *store.Store, releases []int, progress Progress) (*Verified, error) {
	latest, err := s.Latest(ctx)
	if err != nil {
		return nil, err
	} else if latest == 0 {
		return nil, errNoRelease
	} else if len(releases) == 0 {
		releases = []int{latest}
	}
	var objects []store.Object
	var failures []error
	v, users := &Verified{Release: store.Number(releases[len(releases)-1])}, map[store.Object]string{}
	for _, release := range releases {
		m, err := s.Read(ctx, release)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		for _, object := range m.Objects() {
			if users[object] == "" {
				objects, v.Bytes = append(objects, object), v.Bytes+object.Bytes
			}
		}
		noteUsers(users, m)
	}
	v.Files = len(releases) + len(objects)
	read := &meter{ctx: ctx, report: func(done int64) { progress("verify", done, v.Bytes) }}
	for _, object := range objects {
		if err := s.Verify(ctx, object, read); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", users[object], err))
		}
	}
	return v, errors.Join(failures...)
}

// noteUsers says what each object of a release is, for messages.
func noteUsers(users map[store.Object]string, m *store.Manifest) {
	for _, name := range slices.Sorted(maps.Keys(m.Tables)) {
		for _, part := range m.Tables[name].Parts {
			users[store.ObjectOf(part)] = fmt.Sprintf("release %d, table %s, part %d", m.Release, name, part.Number)
		}
	}
	for _, t := range m.Numbering {
		for _, object := range t.Objects() {
			users[object] = fmt.Sprintf("release %d, the numbering of table %s", m.Release, t.Name)
		}
	}
	for name, object := range m.Models {
		users[object] = fmt.Sprintf("release %d, model %s", m.Release, name)
	}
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
