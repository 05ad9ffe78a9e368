package derive_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/tools/internal/derive"
	"github.com/trawl/trawl/tools/internal/eval"
)

const (
	shopHeader = "user,item,at,type\n"
	shopStart  = 1_600_000_000
	shopEvents = 3000
	shopEnd    = shopStart + shopEvents
)

// shopLog has an event a second. The user u7 mostly keeps to the items h0 to h14, and so on from a to j.
func shopLog(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var log strings.Builder
	log.WriteString(shopHeader)
	for i := range shopEvents {
		user := random.IntN(300)
		group := user % 10
		if random.IntN(8) == 0 {
			group = random.IntN(10)
		}
		fmt.Fprintf(&log, "u%d,%c%d,%d,buy\n", user, 'a'+group, min(random.IntN(15), random.IntN(15)), shopStart+i)
	}
	return log.String()
}

func shopArgs(more ...string) []string {
	return append([]string{"derive", "--events", "log.csv", "--user", "user", "--item", "item", "--out", "."}, more...)
}

func shop(t *testing.T, log string, flags ...string) (*testbin.Project, derive.Report) {
	t.Helper()
	t.Parallel()
	return derived(t, log, flags...)
}

func derived(t *testing.T, log string, flags ...string) (p *testbin.Project, r derive.Report) {
	t.Helper()
	p = testbin.New(t, map[string]string{"log.csv": log})
	p.JSON(&r, shopArgs(flags...)...)
	p.Run("build")
	return p, r
}

func push(p *testbin.Project, table, rows string) {
	p.Write("pushed.csv", rows)
	p.Run("push", table, "pushed.csv")
}

func inGroup(page []candidate, group string) (count int) {
	for _, c := range page {
		if strings.HasPrefix(c.ID, group) {
			count++
		}
	}
	return count
}

func TestTheHoldoutHasNoSayInTheSettings(t *testing.T) {
	rows, other := strings.SplitAfter(shopLog(1), "\n"), strings.SplitAfter(shopLog(2), "\n")
	const kept = 1 + shopEvents*4/5
	first, said := shop(t, strings.Join(rows, ""), "--time", "at", "--holdout", "0.2")
	second, _ := derived(t, strings.Join(slices.Concat(rows[:kept], other[kept:]), ""), "--time", "at", "--holdout", "0.2")
	for _, name := range []string{"sources/tuning.parquet", "sources/linear.parquet"} {
		if read(t, first, name) != read(t, second, name) {
			t.Errorf("%s depends on the holdout", name)
		}
	}
	var served eval.Report
	first.JSON(&served, "eval", "--dag", "feed", "--holdout", "holdout.csv")
	if said.Tuning.Split != "latest" || math.Abs(served.Recall-said.Tuning.Recall) > 0.08 {
		t.Errorf("derive said %+v, and the served feed has %+v", said.Tuning, served)
	}
}

func TestOnePurchaseBringsItsNeighbours(t *testing.T) {
	for name, flags := range map[string][]string{"with times": {"--time", "at"}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			// These have had all of a, and much of the rest, and only they and one other will have x or y.
			log := shopLog(3) + fmt.Sprintf("pair,x,%d,buy\npair,y,%[1]d,buy\n", shopStart)
			for i := range 60 {
				log += fmt.Sprintf("heavy,%c%d,%d,buy\n", 'a'+i/6, i%6, shopStart+i)
			}
			p, _ := shop(t, log, flags...)
			if page := feed(p, "heavy"); inGroup(page, "y") > 0 {
				t.Fatalf("before the purchase: %v", idsOf(page))
			}
			push(p, "events/log", shopHeader+fmt.Sprintf("heavy,x,%d,buy\n", shopEnd))
			if page := feed(p, "heavy"); inGroup(page, "y") == 0 {
				t.Errorf("after it: %v", idsOf(page))
			}
		})
	}
}

func TestWeightsSayWhichItemsBringTheirNeighbours(t *testing.T) {
	log := shopLog(4)
	for _, row := range []string{
		"returner,c0,%d,buy", "returner,c0,%d,return", "loner,odd,%d,buy",
		"buysC,c0,%d,buy", "buysC,d0,%d,view", "buysD,c0,%d,view", "buysD,d0,%d,buy",
	} {
		log += fmt.Sprintf(row+"\n", shopEnd)
	}
	p, _ := shop(t, log, "--time", "at", "--weight", `type == "buy" ? 20 : type == "view" ? 1 : -20`)
	push(p, "events/log", shopHeader+fmt.Sprintf("late,c0,%d,return\n", shopEnd))
	trending := slices.DeleteFunc(idsOf(feed(p, "stranger", "-p", "k=21")), func(id string) bool { return id == "c0" })
	for _, user := range []string{"returner", "late", "loner"} {
		page := slices.DeleteFunc(idsOf(feed(p, user, "-p", "k=21")), func(id string) bool { return id == "c0" })
		if !slices.Equal(page[:20], trending[:20]) {
			t.Errorf("%s gets %v, and not what is trending, %v", user, page, trending)
		}
	}
	if c, d := feed(p, "buysC")[:4], feed(p, "buysD")[:4]; inGroup(c, "c") < 3 || inGroup(d, "d") < 3 {
		t.Errorf("a purchase does not outweigh a view: %v and %v", idsOf(c), idsOf(d))
	}
	p.Refused(shopArgs("--weight", `typ == "buy" ? 2 : 1`), "--weight", `"type"`)
	p.Refused(shopArgs("--weight", `type == "buy"`), "--weight", "must give a number")
}

func TestADislikedOrReturnedItemIsNoHit(t *testing.T) {
	log := "user,item,n\n" + strings.Repeat("early,x,1\n", 5) + "a,x,-1\nb,x,2\nb,x,-2\nc,x,0\nd,x,1\n"
	p, r := shop(t, log, "--weight", "n", "--holdout", "0.5")
	if got := read(t, p, "holdout.csv"); got != "user,item\nd,x\n" || r.HeldOut != 5 || r.Events != 5 {
		t.Errorf("holdout.csv is %q, after %+v", got, r)
	}
}

func TestACellThatSpoilsArithmeticIsNamedOrSkipped(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{"log.csv": "user,item,stars\na,x,4\nb,x,five\nc,x,3\n"})
	p.Refused(shopArgs("--weight", "stars - 2"), "line 3", `"five"`)
	var r derive.Report
	if p.JSON(&r, shopArgs("--weight", "stars - 2", "--max-bad-rows", "1")...); r.Events != 2 || r.BadRows != 1 {
		t.Errorf("%+v", r)
	}
}

func TestAWeightColumnMayLookLikeAnExpression(t *testing.T) {
	p, _ := shop(t, "user,item,play-count\na,x,7\n", "--weight", "play-count")
	if got := p.Run("export", "history").Stdout; !strings.Contains(got, `"weight":7`) {
		t.Errorf("history: %s", got)
	}
}

func TestACrawlerDoesNotMoveWhatIsTrending(t *testing.T) {
	var wide, narrow strings.Builder
	for i := range 20000 {
		fmt.Fprintf(&wide, "crawler,z%d,%d,buy\n", i, shopEnd+i)
		fmt.Fprintf(&narrow, "robot,z%d,,buy\n", i%19)
	}
	clean, _ := shop(t, shopLog(5), "--time", "at")
	p, report := derived(t, shopLog(5)+wide.String(), "--time", "at")
	if !strings.Contains(fmt.Sprint(report.Notes), `"crawler"`) {
		t.Errorf("notes: %q", report.Notes)
	}
	push(p, "events/log", shopHeader+narrow.String())
	got, want := idsOf(feed(p, "new")), idsOf(feed(clean, "new"))
	if lost := slices.DeleteFunc(want, func(id string) bool { return slices.Contains(got, id) }); len(lost) > 5 ||
		inGroup(feed(p, "new"), "z") > 0 {
		t.Errorf("a new user gets %v, and not %v", got, lost)
	}
}

func TestAnItemThatLeavesTheCatalogueLeavesThePage(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{"log.csv": smallLog, "items.csv": "SKU\ntea\ncup\npot\nnail\n", "no.csv": "SKU\nx\n"})
	p.Refused(deriveArgs("--items", "no.csv"), "none of the log's items")
	p.Run(deriveArgs("--items", "items.csv")...)
	p.Run("build")
	before := idsOf(feed(p, "1"))
	push(p, "items", "SKU,_op\npot,delete\n")
	if after := idsOf(feed(p, "1")); !slices.Equal(before, []string{"pot", "nail"}) || !slices.Equal(after, before[1:]) {
		t.Errorf("%v became %v", before, after)
	}
}

func TestItemVectorsCannotBeRolledBackAlone(t *testing.T) {
	p, _ := shop(t, shopLog(6))
	p.Write("log.csv", shopLog(7))
	p.Run(shopArgs()...)
	p.Run("build")
	p.Refused([]string{"rollback", "item_vectors"}, "user_vectors", "together")
	p.Run("rollback", "item_vectors", "user_vectors")
}
