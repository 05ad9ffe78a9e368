package derive_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/tools/internal/derive"
)

const smallLog = `Customer,SKU,When,Unit Price,Country
1.0,tea,2024-01-03,2.5,UK
1.0,cup,2024-01-01,4,UK
2.0,tea,2024-01-02,2.5,UK
2.0,pot,2024-01-06,10,UK
,tea,2024-01-02,2.5,FR
3.0,"saw, 20""",2024-01-09,12,FR
3.0,nail,2024-01-04,0.1,FR
3.0,,2024-01-04,1,FR
4.0,nail,,0.1,FR
`

func deriveArgs(more ...string) []string {
	return append([]string{
		"derive", "--events", "log.csv", "--user", "Customer:int", "--item", "SKU", "--time", "When", "--out", ".",
	}, more...)
}

type candidate struct {
	ID       string
	Channels map[string]float64
	Fields   map[string]any
}

func feed(p *testbin.Project, user string, more ...string) []candidate {
	var answer struct{ Results struct{ Page []candidate } }
	p.JSON(&answer, append([]string{"query", "--dag", "feed", "-p", "user=" + user}, more...)...)
	return answer.Results.Page
}

func idsOf(page []candidate) (ids []string) {
	for _, c := range page {
		ids = append(ids, c.ID)
	}
	return ids
}

func read(t *testing.T, p *testbin.Project, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(p.Dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheLatestEventsAreHeldOutAndTheRestCounted(t *testing.T) {
	p := testbin.New(t, map[string]string{"log.csv": smallLog})
	var r derive.Report
	p.JSON(&r, deriveArgs("--holdout", "0.3")...)
	if r.Events != 5 || r.HeldOut != 2 || r.NoUser != 1 || r.NoItem != 1 || r.Users != 4 || r.Items != 3 {
		t.Errorf("report: %+v", r)
	}
	if got, want := read(t, p, "holdout.csv"), "user,item,time\n2,pot,2024-01-06T00:00:00Z\n"+
		"3,\"saw, 20\"\"\",2024-01-09T00:00:00Z\n"; got != want {
		t.Errorf("holdout.csv is %q, want %q", got, want)
	}
	p.Run("build")
	if got := idsOf(feed(p, "2")); !slices.Equal(got, []string{"cup", "nail"}) {
		t.Errorf("the feed is %q, but only cup and nail are known and new", got)
	}
}

func TestWhereReadsAColumnAsWhatItIsComparedWith(t *testing.T) {
	p := testbin.New(t, map[string]string{"log.csv": smallLog})
	for where, events := range map[string]int64{
		"Unit_Price > 3":                    3,
		"unit_price * 2 == 5":               2,
		`Country == "FR" || SKU == "cup"`:   4,
		`Country not in ["FR"]`:             4,
		"Customer in [1, 4]":                3,
		"Customer != nil && Customer >= 3":  3,
		`When >= date("2024-01-04")`:        3,
		"abs(Unit_Price) < 1 && SKU != nil": 2,
	} {
		var r derive.Report
		p.JSON(&r, deriveArgs("--where", where)...)
		if r.Events != events {
			t.Errorf("%s: %d events, want %d", where, r.Events, events)
		}
	}
	p.Refused(deriveArgs("--where", "Contry == 'FR'"), "Contry", `"Country"`)
	p.Refused(deriveArgs("--where", "Unit_Price > 100"), "no events", "9 fail --where")
}

func TestOddColumnsOfTheCatalogueBecomeFields(t *testing.T) {
	p := testbin.New(t, map[string]string{
		"log.csv": smallLog,
		"items.csv": "sku,Product Name,price (£),price (€),in,2nd,null,色\npot,\"A \"\"big\"\" " +
			"${POT}\",10,11.5,007,x,z,青\n",
	})
	if result := p.Run(deriveArgs("--items", "items.csv")...); !strings.Contains(result.Stderr,
		"4 of the log's items") {
		t.Errorf("the items that the catalogue lacks are not reported:\n%s", result.Stderr)
	}
	p.Run("build")
	want := map[string]any{
		"items.Product_Name": `A "big" ${POT}`, "items.price": 10.0, "items.price_2": 11.5,
		"items.field_in": "007", "items.field_2nd": "x", "items.null": "z", "items.色": "青",
	}
	if first := feed(p, "1")[0]; first.ID != "pot" || !reflect.DeepEqual(first.Fields, want) {
		t.Errorf("got %+v, want pot with %v", first, want)
	}
}

func TestEditedFilesAndInputsAreNeverOverwritten(t *testing.T) {
	p := testbin.New(t, map[string]string{
		"log.csv": smallLog, "holdout.csv": smallLog, "trawl.yaml": "mine", "dags/feed.json": "mine",
	})
	p.Refused(deriveArgs("--events", "holdout.csv", "--holdout", "0.5"), "holdout.csv is an input")
	if result := p.Run(deriveArgs()...); !strings.Contains(result.Stderr, "kept trawl.yaml") {
		t.Errorf("no word of the config that was kept:\n%s", result.Stderr)
	}
	if read(t, p, "trawl.yaml") != "mine" || read(t, p, "dags/feed.json") != "mine" ||
		read(t, p, "holdout.csv") != smallLog {
		t.Error("a file was overwritten")
	}
	history := read(t, p, "sources/history.parquet")
	p.Write("log.csv", smallLog+"5,tea,2024-01-01,1,UK\n6,tea,someday,1,UK\n")
	p.Refused(deriveArgs(), "line 12", "someday")
	if read(t, p, "sources/history.parquet") != history {
		t.Error("a failed run changed the sources")
	}
}

func TestAnAmbiguousLogNamesTheFlagThatSettlesIt(t *testing.T) {
	const header = "Customer,SKU,When,Paid\n"
	for _, c := range []struct{ log, flag, setting string }{
		{header + "1,tea,03/04/2024,1\n", "--date-order", "dmy"},
		{header + "1,tea,1704067200000,1\n", "--time-unit", "ms"},
		{header + "1,tea,2024-01-01,\"1,234\"\n", "--decimal", ","},
		{header + "1,caf\xe9,2024-01-01,1\n", "--encoding", "windows-1252"},
		{"1,tea,2024-01-01,1\n", "--columns", "Customer,SKU,When,Paid"},
	} {
		p := testbin.New(t, map[string]string{"log.csv": c.log})
		p.Refused(deriveArgs("--weight", "Paid"), c.flag)
		p.Run(deriveArgs("--weight", "Paid", c.flag, c.setting)...)
	}
}

func TestWrongCallsExitWith2(t *testing.T) {
	p := testbin.New(t, map[string]string{"log.csv": smallLog})
	for _, wrong := range [][]string{
		{"--holdout", "20"},
		{"--similarity", "dice"},
		{"--neighbours", "0"},
		{"--item", "Customer"},
		{"stray"},
	} {
		if result := p.Try(deriveArgs(wrong...)...); result.Status != 2 || !strings.Contains(result.Stderr, wrong[0]) {
			t.Errorf("%s: %+v", wrong, result)
		}
	}
}

func TestEveryUserGetsAFullPageOfNewItems(t *testing.T) {
	const items, unhad = 900, 30
	var log strings.Builder
	log.WriteString("user,item\n")
	for item := range items {
		fmt.Fprintf(&log, "light%d,%d\n", item/3, item)
		if item >= unhad {
			fmt.Fprintf(&log, "heavy,%d\n", item)
		}
	}
	p := testbin.New(t, map[string]string{"log.csv": log.String()})
	p.Run("derive", "--events", "log.csv", "--user", "user", "--item", "item", "--out", ".")
	p.Run("build")
	for user, want := range map[string]int{"heavy": unhad, "light0": items - 3, "stranger": items} {
		all := idsOf(feed(p, user, "-p", "k=1000"))
		if len(all) != want {
			t.Fatalf("%s gets %d items, but %d are new", user, len(all), want)
		}
		if page := idsOf(feed(p, user)); !slices.Equal(page, all[:20]) {
			t.Errorf("%s: the page %v is not the start of the longer one, %v", user, page, all[:20])
		}
	}
}

func TestPushedEventsGiveWhatDeriveWouldOfTheWholeLog(t *testing.T) {
	const header = "shop;user;sku;When;time;weight\n"
	const early = "1,0;a;cup;02/01/2024;x;2,5\n1,0;b;pot;13/01/2024;x;1\n"
	const late = "1,0;a;cup;01/01/2024;x;\n01;a;pot;20/01/2024;x;3\n1;a;pot;21/01/2024;x;4\n1;;tea;21/01/2024;x;1\n" +
		"1;b;cup;21/01/2024;skip;1\n"
	for _, flags := range [][]string{{"--time", "When", "--weight", "weight"}, {},
		{"--time", "When", "--weight", `sku == "pot" ? 2 * weight : 0.5`}} {
		args := append([]string{
			"derive", "--events", "log.csv", "--user", "shop:int,user", "--item", "sku", "--out", ".",
			"--date-order", "dmy", "--decimal", ",", "--where", `time != "skip"`,
		}, flags...)
		whole := testbin.New(t, map[string]string{"log.csv": header + early + late})
		live := testbin.New(t, map[string]string{"log.csv": header + early, "late.csv": header + late})
		for _, p := range []*testbin.Project{whole, live} {
			p.Run(args...)
			p.Run("build")
		}
		live.Run("push", "events/log", "late.csv")
		export := func(p *testbin.Project, name string) string {
			rows := p.Run("export", name).Stdout
			if len(flags) == 0 { // rows are numbered in a log, and timed as they arrive
				return regexp.MustCompile(`"time":"[^"]+"`).ReplaceAllString(rows, "")
			}
			return rows
		}
		for _, name := range []string{"history", "audience"} {
			if got, want := export(live, name), export(whole, name); got != want {
				t.Errorf("with %q, %s holds\n%s\nwant\n%s\n%s", flags, name, got, want, read(t, live, "trawl.yaml"))
			}
		}
		live.Write("now.csv", header+"1;b;jug;;x;1\n")
		live.Run("push", "events/log", "now.csv")
		trends := func(c candidate) bool { return c.ID == "jug" && c.Channels["trending"] > 0 }
		if page := feed(live, "new"); !slices.ContainsFunc(page, trends) {
			t.Errorf("with %q, a new user gets %+v", flags, page)
		}
	}
}
