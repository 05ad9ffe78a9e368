package derive_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/tools/internal/eval"
)

func TestIdsWrittenAsDecimalsAreTheWholeNumbers(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"log.csv":   "user,item\n13598.0,1.0\n13598,2\n7.0,1\n7,3.0\n7,4\n7,5\n",
		"items.csv": "item,name\n1.0,a\n2.0,b\n3.0,c\n4.0,d\n5.0,e\n",
	})
	p.Run(shopArgs("--items", "items.csv")...)
	p.Run("build")
	push(p, "history", "user,item,weight\n13598,3.0,1\n")
	push(p, "events/log", "user,item\n13598.0,4.0\n")
	for _, user := range []string{"13598", "13598.0"} {
		if page := feed(p, user); len(page) != 1 || page[0].ID != "5" || page[0].Fields["items.name"] != "e" {
			t.Errorf("%s gets %+v", user, page)
		}
	}
}

func TestOnlyIdsThatMeanOneNumberAreJoined(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flag, rows string
		want       int
	}{
		{"user", "1.0,a\n1,a\nguest,a\n", 2},
		{"user", "1.0,a\n1,a\n1.5,a\n", 3},
		{"user", "01.0,a\n01,a\n1,a\n", 3},
		{"user:string", "1.0,a\n1,a\n", 2},
		{"user,item", "1.0,a\n1,a\n1,b:1.0\n1,b:1\n", 3},
	} {
		if _, r := derived(t, "user,item\n"+c.rows, "--user", c.flag); r.Users != c.want {
			t.Errorf("%+v: %d users", c, r.Users)
		}
	}
}

func TestPushesAreReadAsTheLogAndTheCatalogueWere(t *testing.T) {
	t.Parallel()
	const header = "Item No;Tags;Unit Price;Added\n"
	p := testbin.New(t, map[string]string{
		"log.csv":   "user;Item No;at\n1;10;1600000000000\n2;10;1600000001000\n2;11;1600000002000\n",
		"items.csv": header + "10;a|b;1,5;13/01/2024\n11;caf\xe9|d;2,5;14/01/2024\n",
	})
	args := shopArgs("--user", "user:int", "--item", "Item No:int", "--time", "at", "--items", "items.csv",
		"--time-unit", "ms", "--decimal", ",", "--date-order", "dmy", "--encoding", "windows-1252")
	p.Run(args...)
	p.Run("build")
	if tags := feed(p, "1")[0].Fields["items.Tags"]; !reflect.DeepEqual(tags, []any{"café", "d"}) {
		t.Errorf("the tags are %q", tags)
	}
	push(p, "items", header+"011;th\xe9|x;1,234;03/04/2024\n")
	push(p, "history", "user;item;time;weight\n03;010;1600000003000;1\n")
	want := map[string]any{"items.Tags": []any{"thé", "x"}, "items.Unit_Price": 1.234, "items.Added": "2024-04-03T00:00:00Z"}
	if page := feed(p, "3"); len(page) != 1 || !reflect.DeepEqual(page[0].Fields, want) {
		t.Errorf("got %+v, want 11 with %v", page, want)
	}
	if history := p.Run("export", "history").Stdout; !strings.Contains(history, "2020-09-13T12:26:43Z") {
		t.Errorf("history: %s", history)
	}

	p.Write("items.csv", "Item No;Tags;Unit Price;Added;In Stock\n10;a|b;1,5;13/01/2024;4\n")
	if said := p.Run(args...).Stderr; !strings.Contains(said, "In_Stock: {type: int, column: In Stock}") ||
		strings.Contains(said, "Unit Price") {
		t.Errorf("of the new column, derive says:\n%s", said)
	}
}

func TestAConfigThatReadsColumnsByTheirFieldsNamesStillGetsThem(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"log.csv": "user,Item No\na,x\n", "items.csv": "Item No,Unit Price\nx,2.5\n",
		"trawl.yaml": "tables: {items: {kind: kv, source: sources/items.jsonl, key: Item_No, fields: {Unit_Price: float}}}",
	})
	p.Run(shopArgs("--item", "Item No", "--items", "items.csv")...)
	p.Run("build", "items")
	if got := p.Run("export", "items").Stdout; !strings.Contains(got, `"Item_No":"x","Unit_Price":2.5`) {
		t.Errorf("items: %s", got)
	}
}

func TestNoIdInTheHoldoutIsAFormulaAndEvalReadsThemBack(t *testing.T) {
	ids := []string{"=1+1", "@SUM(A1)", "+1", "-2+3", "'=quoted", "'plain", "-5"}
	var log, held strings.Builder
	for _, id := range ids {
		log.WriteString("early," + id + "\n")
		held.WriteString(id + "," + id + "\n")
	}
	p, _ := shop(t, "user,item\n"+log.String()+held.String(), "--holdout", "0.5")
	var cells []string
	for _, row := range plainRows(t, p.Dir+"/holdout.csv")[1:] {
		cells = append(cells, row...)
	}
	want := []string{"'=1+1", "'@SUM(A1)", "'+1", "'-2+3", "''=quoted", "'plain", "-5"}
	if cells = slices.Compact(cells); !slices.Equal(cells, want) {
		t.Errorf("the cells are %q, want %q", cells, want)
	}
	var r eval.Report
	if p.JSON(&r, "eval", "--dag", "feed", "--holdout", "holdout.csv"); r.Users != len(ids) || r.Recall != 1 {
		t.Errorf("%+v", r)
	}
}

func TestTheStreamsWeightIsChecked(t *testing.T) {
	p, _ := shop(t, "user,item,n\na,x,7\n", "--weight", "n + 1")
	config := read(t, p, "trawl.yaml")
	for wrong, cause := range map[string]string{
		"expr: weight + 1": "has an expr itself", "expr: m": `"m"`, "expr: n > 1": "must give a number",
		"expr: n, column: n": "has no column",
	} {
		p.Write("trawl.yaml", strings.Replace(config, "expr: n + 1", wrong, 1))
		p.Refused([]string{"check"}, cause)
	}
}

func TestAFaultOfTheLogIsNotBlamedOnAnExpression(t *testing.T) {
	t.Parallel()
	for log, cause := range map[string]string{"user,item,n\n": "no events", "user,item,n\na,x\n": "line 2"} {
		result := testbin.New(t, map[string]string{"log.csv": log}).Try(shopArgs("--weight", "n * n")...)
		if result.Status != 1 || !strings.Contains(result.Stderr, cause) || strings.Contains(result.Stderr, "--weight") {
			t.Errorf("%q: got %+v", log, result)
		}
	}
}
