package build

import (
	"fmt"
	"strings"
	"testing"
)

func TestCarriedRowsPassWhere(t *testing.T) {
	p := newShop(t, strings.Replace(stockTable, "key:", "where: n > 0, key:", 1), "a,5,1", "b,5,1", "c,5,1")
	p.push("t", added)
	p.Run("snapshot")
	p.loseLog()
	p.Run("accept-loss")
	p.push("t", soldOut)
	p.export("a,5,1", "b,5,1", "c,6,1")
	p.Run("build")
	p.holds("t", "b,5,1 c,6,1 z,9,9")
}

func TestASnapshotWithNoSourceFollowsARenameAndANewWhere(t *testing.T) {
	p := newShop(t, stockTable+"  fed: {kind: kv, key: id, fields: {count: {type: int, column: n}, m: int}}\n", "a,5,1")
	p.push("fed", added, `{"id": "y", "n": 0, "m": 1}`)
	p.Run("snapshot")
	p.edit("count:", "stock:")
	p.Run("build")
	p.holds("fed", "y,0,1 z,9,9")
	p.edit("fed: {", "fed: {where: stock > 0, ")
	p.Run("build")
	p.holds("fed", "z,9,9")
}

func TestARenamedFieldIsCarriedOverAndCompared(t *testing.T) {
	p := newShop(t, stockTable, "a,5,1", "b,5,1")
	p.push("t", soldOut, added)
	p.Run("snapshot")
	p.loseLog()
	p.Run("accept-loss")
	p.edit("{n: int", "{stock: {type: int, column: n}")
	p.export("a,250,1", "b,5,1")
	p.refuses("build", `1 row (key "a")`)
	p.Run("build", "--keep-updates")
	p.holds("t", "a,0,1 b,5,1 z,9,9")
}

func TestATableThatEveryNodeHoldsIsOnePartAndKeepsItsSnapshot(t *testing.T) {
	p := newShop(t, "parts: 4\n"+stockTable, "a,5,1", "b,5,1", "c,5,1")
	p.push("t", soldOut, banned, added)
	p.Run("snapshot")
	p.loseLog()
	p.Run("accept-loss")
	was := "kind: kv,"
	for _, step := range []struct {
		shard string
		parts string
	}{{"none", "1"}, {"key", "4"}} {
		now := "kind: kv, shard: " + step.shard + ","
		p.edit(was, now)
		was = now
		p.Run("build")
		want(t, fmt.Sprint(len(p.current().Tables["t"].Parts)), step.parts)
		p.holds("t", "a,0,1 c,5,1 z,9,9")
	}
}

func TestANewCountOverASnapshotIsSaidToLackItsEvents(t *testing.T) {
	p := newShop(t, stockTable+"  c: {kind: kv, key: id, counts: {day: {window: 1d}}}\n", "a,5,1")
	p.push("c", `{"id": "a"}`)
	p.Run("snapshot")
	p.edit("{day:", "{week: {window: 7d}, day:")
	if warnings := fmt.Sprint(p.build(Options{}).Warnings); !strings.Contains(warnings, "last snapshot: week]") {
		t.Errorf("the build warns of %s", warnings)
	}
}
