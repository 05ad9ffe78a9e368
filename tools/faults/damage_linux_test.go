package faults

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// expectDamageHarmless cuts and flips each file in turn. verify must name it, and the table
// must be whole or refused. It returns the names of the files' folders.
func expectDamageHarmless(t *testing.T, base *testbin.Project) (folders []string) {
	want := rows(base)
	check(fs.WalkDir(os.DirFS(base.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(name, "/") {
			return err
		}
		whole := must(os.ReadFile(filepath.Join(base.Dir, name)))
		if len(whole) == 0 { // a lock
			return nil
		}
		folders = append(folders, filepath.Base(filepath.Dir(name)))
		for _, damaged := range damages(whole, entry.Name() == "updates.log") {
			p := copyOf(t, base)
			p.Write(name, string(damaged))
			p.Refused([]string{"verify", "--all"}, entry.Name())
			got := p.Try("export", "t")
			if (got.Status != 0 || sorted(got.Stdout) != want) &&
				(got.Status != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, entry.Name())) {
				t.Errorf("with %s damaged: exit status %d, %d bytes of rows\n%s",
					name, got.Status, len(got.Stdout), got.Stderr)
			}
		}
		return nil
	}))
	slices.Sort(folders)
	return slices.Compact(folders)
}

func damages(whole []byte, isLog bool) (all [][]byte) {
	offsets := []int{len(whole) / 2}
	if *thorough {
		offsets = append(offsets, 0, 8, len(whole)/5, len(whole)-20, len(whole)-1)
	}
	if isLog { // much of it is free space, so these are its meta pages and every copy of a record
		offsets = []int{64, os.Getpagesize() + 64}
		all = append(all, bytes.ReplaceAll(whole, []byte("many1000"), []byte("many1004")), whole[:3*os.Getpagesize()])
	}
	for _, at := range offsets {
		flipped := slices.Clone(whole)
		flipped[at] ^= 4
		all = append(all, flipped, whole[:at])
	}
	return append(all, nil)
}

func TestEachDamagedFileIsFoundAndChangesNoAnswer(t *testing.T) {
	t.Parallel()
	p := built(t)
	p.Run("push", "t", "new.jsonl")
	p.Run("snapshot")
	server := p.Serve()
	server.Post("/v1/tables/t/updates", vectors("many", enoughToFold))
	server.Await(func() bool { return strings.Contains(server.Log(), "folded") })
	server.Post("/v1/tables/t/updates", `{"id": "a", "_op": "delete"}`)
	p.Run("verify", "--all")
	server.Stop()
	if got := expectDamageHarmless(t, p); !slices.Equal(got, []string{"data", "objects", "releases", "t"}) {
		t.Errorf("only the files in %v were tried", got)
	}
}

func TestADamagedCacheIsFoundAndChangesNoAnswer(t *testing.T) {
	t.Parallel()
	p := built(t)
	inBucket(t, p)
	if got := expectDamageHarmless(t, p); !slices.Equal(got, []string{"objects"}) {
		t.Errorf("only the files in %v were tried", got)
	}
}

func TestTwoNodesOnOneDataDirAreRefused(t *testing.T) {
	t.Parallel()
	p := built(t)
	first := p.Serve()
	p.Refused([]string{"serve", "--http", testbin.FreeAddress(t), "--rpc", testbin.FreeAddress(t)},
		"another node is using the data_dir")
	p.Run("push", "t", "new.jsonl")
	first.Kill()
	p.Serve()
}
