package demo

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

func TestTheOrdersExample(t *testing.T) {
	dir, s := t.TempDir(), newShop()
	for name, rows := range map[string][][]string{"items.csv": s.items, "purchases.csv": s.purchases} {
		if err := writeOnce(filepath.Join(dir, name), rows); err != nil {
			t.Fatal(err)
		}
	}
	p, config := testbin.New(t, nil), filepath.Join(testenv.Root(), "configs", "examples", "orders", "trawl.yaml")
	p.Env = []string{"SHOP=" + dir}
	p.Run("build", "-c", config)
	seen := 0
	for _, member := range []string{"1", "2", "3", "4", "5", "7"} {
		var want, got []string
		for _, line := range s.purchases {
			if line[1] == member && line[3] >= "2025-04" && line[3] < "2025-12" { // keep has dropped March
				want = append(want, line[0]+":"+line[2])
			}
		}
		var answer struct {
			Results struct{ Page []struct{ ID string } }
		}
		p.JSON(&answer, "query", "-c", config, "--dag", "orders", "-p", "member="+member, "-p", "to=2025-12-01", "-p", "k=99")
		for _, c := range answer.Results.Page {
			got = append(got, c.ID)
		}
		slices.SortFunc(got, strings.Compare)
		slices.SortFunc(want, strings.Compare)
		if seen += len(want); !slices.Equal(got, want) {
			t.Errorf("member %s has %v, want %v", member, got, want)
		}
	}
	if seen == 0 {
		t.Error("none of the members has an order")
	}
}
