package demo_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

var curlLine = regexp.MustCompile(`curl .*(http://\S+).* -d '(.*)'\n`)

// tryDemo runs the demo, sends the request that it suggests, and returns its output and the answer.
func tryDemo(t *testing.T, p *testbin.Project, flags ...string) (output, answer string) {
	t.Helper()
	demo := testbin.Start(t, p.Command(append([]string{"demo", "--http", "127.0.0.1:0"}, flags...)...))
	demo.Await(func() bool { return curlLine.MatchString(demo.Log()) })
	suggested := curlLine.FindStringSubmatch(demo.Log())
	var status int
	var err error
	demo.Await(func() bool {
		status, answer, err = testbin.Call(http.MethodPost, suggested[1], suggested[2])
		return status != http.StatusServiceUnavailable
	})
	if status != http.StatusOK {
		t.Fatalf("the suggested request gave %d, %s, %v", status, answer, err)
	}
	if status := demo.Stop(); status != 0 {
		t.Errorf("exit status %d:\n%s", status, demo.Log())
	}
	return demo.Log(), answer
}

func TestDemoServesItsPageAndLeavesNothingBehind(t *testing.T) {
	p := testbin.New(t, nil)
	p.Env = []string{"TMPDIR=" + p.Dir}
	output, answer := tryDemo(t, p)
	title := regexp.MustCompile(`"items.title":"([^"]+)"`).FindStringSubmatch(answer)
	if title == nil || !strings.Contains(output, title[1]) || !strings.Contains(output, "synthetic") {
		t.Errorf("it printed\n%s\nand answered %s", output, answer)
	}
	if left, _ := os.ReadDir(p.Dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestASecondDemoKeepsEdits(t *testing.T) {
	p := testbin.New(t, nil)
	tryDemo(t, p, "--dir", "shop")
	items, err := os.ReadFile(filepath.Join(p.Dir, "shop", "items.csv"))
	if err != nil {
		t.Fatal(err)
	}
	p.Write("shop/items.csv", regexp.MustCompile(`(?m)^(\d+),`).ReplaceAllString(string(items), "$1,Edited "))
	if _, answer := tryDemo(t, p, "--dir", "shop"); !strings.Contains(answer, "Edited ") {
		t.Errorf("the edited titles are gone: %s", answer)
	}
}

func TestDemoRefusesAFolderOfOtherFiles(t *testing.T) {
	p := testbin.New(t, map[string]string{"items.csv": "mine"})
	p.Refused([]string{"demo", "--dir", ".", "--http", "127.0.0.1:0"}, "items.csv", "--dir")
	if left, _ := os.ReadDir(p.Dir); len(left) != 1 {
		t.Errorf("the folder now holds %v", left)
	}
}

func TestOnePurchaseChangesTheFeedAndABurstMovesTrending(t *testing.T) {
	p := testbin.New(t, nil)
	demo := testbin.Start(t, p.Command("demo", "--http", "127.0.0.1:0", "--dir", "shop"))
	demo.Await(func() bool { return len(curlLine.FindAllString(demo.Log(), -1)) == 2 })
	output := demo.Log()
	lists := map[string][]string{} // the ids under each heading
	for _, match := range regexp.MustCompile(`(?m)^(\w+ \w+).*:\n((?: +\d+ .*\n)+)`).FindAllStringSubmatch(output, -1) {
		for line := range strings.Lines(match[2]) {
			lists[match[1]] = append(lists[match[1]], strings.Fields(line)[0])
		}
	}
	before, after := lists["Trawl recommends"], lists["They buy"]
	if len(before) != 10 || len(after) != 5 || slices.Contains(after, before[0]) {
		t.Fatalf("the purchase did not change the feed:\n%s", output)
	}
	if quiet, busy := lists["A new"], lists["30 customers"]; quiet[0] == before[9] || busy[0] != before[9] {
		t.Errorf("the burst did not move what is trending:\n%s", output)
	}

	suggested := curlLine.FindAllStringSubmatch(output, -1)
	send := func(command []string) (answer string) {
		demo.Await(func() bool {
			status, text, _ := testbin.Call(http.MethodPost, command[1], command[2])
			answer = text
			return status == http.StatusOK
		})
		return answer
	}
	ids := regexp.MustCompile(`"id":"\d+"`)
	page := ids.FindAllString(send(suggested[0]), -1)
	send(suggested[1])
	if next := ids.FindAllString(send(suggested[0]), -1); len(next) != 10 || slices.Equal(page, next) {
		t.Errorf("the suggested purchase turned %v into %v", page, next)
	}
}
