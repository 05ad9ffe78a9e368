package bitcache

import (
	"fmt"
	"testing"
)

func recipe(build func()) *Recipe {
	return &Recipe{Cost: 1000, Build: func(e *Editor) error {
		build()
		e.Bits = make([]uint64, 1000)
		return nil
	}}
}

func TestBudgetEvictsWhatWasNotUsed(t *testing.T) {
	const budget = 40_000
	c, builds := New(budget), map[string]int{}
	for i := range 100 {
		for _, key := range []string{"hot", fmt.Sprint(i)} {
			if b, _ := c.Find([]byte(key), nil, Now, 1000); b == nil {
				if _, err := c.Make([]byte(key), nil, Now, recipe(func() { builds[key]++ })); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	if c.Bytes() > budget || c.Bytes() < budget/2 || builds["hot"] != 1 {
		t.Errorf("the cache holds %d bytes, and built the set in constant use %d times", c.Bytes(), builds["hot"])
	}
}

func TestOthersDoWithoutWhileASetIsBuilt(t *testing.T) {
	c, key := New(1<<20), []byte("key")
	first, err := c.Make(key, nil, 1, recipe(func() {
		if b, err := c.Make(key, nil, 1, recipe(func() { t.Error("the set was built twice") })); b != nil || err != nil {
			t.Errorf("a second caller got %v and %v", b, err)
		}
	}))
	if found, _ := c.Find(key, nil, 0, 1000); err != nil || first == nil || found != first {
		t.Errorf("the set was not kept: %v", err)
	}
}
