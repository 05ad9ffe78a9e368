package demo_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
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
