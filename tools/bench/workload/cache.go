package workload

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/config"
)

// sampleItems is the size of the shop that is made afresh to tell what is stale: where
// its bytes have changed, so would those of a larger one. It is enough to get an ANN index.
const sampleItems = 2 * TopicItems

// Built is a shop in the cache: a folder with trawl.yaml, sources/, dags/ and store/.
// Treat it as read-only, and give each node a data_dir of its own.
type Built struct {
	Shop
	Dir string
}

// Config returns the path of trawl.yaml.
func (b Built) Config() string { return filepath.Join(b.Dir, "trawl.yaml") }

// Dir returns the shop's folder in the user's cache.
func (s Shop) Dir() (string, error) {
	if s.Items < sampleItems || s.Items%TopicItems != 0 {
		return "", fmt.Errorf("%d items: the count must be a multiple of %d, from %d up",
			s.Items, TopicItems, sampleItems)
	}
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "trawl-bench", fmt.Sprintf("shop-%d-%d", s.Items, s.Edition))
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o777)
}

// Build generates and builds those of the shop's tables that the cache lacks, or holds
// in a form that today's code would not make. Given names, it is a shop of only those
// tables, with no DAGs.
func (s Shop) Build(ctx context.Context, only ...string) (Built, error) {
	dir, err := s.Dir()
	if err != nil {
		return Built{}, err
	}
	chosen, dags := tables(), DAGs()
	if len(only) > 0 {
		chosen, dags = slices.DeleteFunc(chosen, func(t table) bool { return !slices.Contains(only, t.name) }), nil
	}
	sampleDir, err := os.MkdirTemp("", "trawl-bench-sample")
	if err != nil {
		return Built{}, err
	}
	defer os.RemoveAll(sampleDir)
	sample, b := Built{Shop{sampleItems, s.Edition}, sampleDir}, Built{s, dir}
	if err := errors.Join(sample.describe(chosen, nil), b.describe(chosen, dags)); err != nil {
		return b, err
	}
	for _, t := range chosen {
		if err := b.refresh(ctx, t, sample); err != nil {
			return b, fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	if dags != nil {
		err = Cached(filepath.Join(dir, "dags"), fmt.Sprint(dags), func() error { return b.build(ctx, "dags") })
	}
	return b, err
}

func (b Built) describe(tables []table, dags map[string]string) error {
	err := errors.Join(os.MkdirAll(filepath.Join(b.Dir, "sources"), 0o777),
		os.MkdirAll(filepath.Join(b.Dir, "dags"), 0o777),
		os.WriteFile(b.Config(), []byte(configText(tables)), 0o666))
	for name, text := range dags {
		err = errors.Join(err, os.WriteFile(filepath.Join(b.Dir, "dags", name+".json"), []byte(text), 0o666))
	}
	return err
}

func (b Built) refresh(ctx context.Context, t table, sample Built) error {
	rows := sha256.New()
	if err := errors.Join(sample.generate(t, rows), sample.build(ctx, t.name)); err != nil {
		return err
	}
	manifest, err := sample.Manifest(ctx)
	if err != nil {
		return err
	}
	if err := Cached(b.source(t), string(rows.Sum(nil)), func() error {
		return b.generate(t, io.Discard)
	}); err != nil {
		return err
	}
	recipe := t.recipe(manifest)
	return Cached(filepath.Join(b.Dir, t.name), recipe, func() error { return b.build(ctx, t.name) })
}

// recipe changes with the form in which a build stores the table, as a release that has it shows.
func (t table) recipe(m *store.Manifest) string {
	return fmt.Sprint(store.Format, t.settings, m.Tables[t.name].Parts[0].Checksum)
}

func (b Built) source(t table) string { return filepath.Join(b.Dir, "sources", t.name+".parquet") }

func (b Built) generate(t table, also io.Writer) error {
	file, err := os.Create(b.source(t))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(io.MultiWriter(file, also))
	return errors.Join(t.write(b.Generator(), w), w.Flush(), file.Close())
}

func (b Built) build(ctx context.Context, name string) error {
	cfg, err := config.Load(b.Config())
	if err == nil {
		_, err = build.Run(ctx, cfg, build.Options{Names: []string{name}, Force: true})
	}
	return err
}

// Manifest returns the shop's current release.
func (b Built) Manifest(ctx context.Context) (*store.Manifest, error) {
	s, err := store.Open(ctx, filepath.Join(b.Dir, "store"), "")
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Current(ctx)
}

// Cached calls create unless what is at path was last made, to the end, by the same recipe.
// Of several processes that want it, one makes it and the others wait.
func Cached(path, recipe string, create func() error) error {
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	stamp, want := path+".stamp", fmt.Sprintf("%x\n", sha256.Sum256([]byte(recipe)))
	if have, _ := os.ReadFile(stamp); string(have) == want {
		return nil
	}
	began := time.Now()
	if err := errors.Join(os.RemoveAll(stamp), create()); err != nil {
		return err
	}
	if took := time.Since(began); took > time.Second {
		log.Printf("made %s in %.0f s", path, took.Seconds())
	}
	return os.WriteFile(stamp, []byte(want), 0o666)
}
