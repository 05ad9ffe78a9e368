package cli

import (
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	p := testbin.New(t, nil)
	for _, c := range new(app).root().Commands() {
		_, examples, _ := strings.Cut(p.Run(c.Name(), "--help").Stdout, "Examples:")
		if !strings.Contains(examples, "trawl "+c.Name()) || c.Long == "" {
			t.Errorf("%s lacks a description or an example", c.Name())
		}
	}
	if out := p.Run("--version").Stdout; !strings.HasPrefix(out, "trawl version ") {
		t.Errorf("--version prints %q", out)
	}
}

func TestExitStatus(t *testing.T) {
	p := testbin.New(t, nil)
	for call, want := range map[string]struct {
		status int
		word   string
	}{
		"biuld":               {2, "Did you mean"},
		"build --forse":       {2, "--forse"},
		"build --as-of noon":  {2, "noon"},
		"check extra":         {2, "extra"},
		"rollback --to 0":     {2, "--to"},
		"check":               {1, "no config file trawl.yaml"},
		"check -c \x1b[2J.ym": {1, `\x1b[2J.ym`},
	} {
		if got := p.Try(strings.Fields(call)...); got.Status != want.status || got.Stdout != "" ||
			!strings.Contains(got.Stderr, want.word) {
			t.Errorf("trawl %q: got %+v, want %+v", call, got, want)
		}
	}
}

func TestGridKeepsTextAsTextAndAligned(t *testing.T) {
	var g grid
	g.add("ID", "N")
	g.add("日本語", 1)
	g.add("a\tb\n\x1b\u009b\u202e", 2)
	var out strings.Builder
	g.write(&out)
	want := `ID                      N
日本語                  1
a\tb\n\x1b\u009b\u202e  2
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestProgressDrawsEachStage(t *testing.T) {
	var out strings.Builder
	bars := &progress{out: &out}
	bars.show("items: read", 5, 10)
	bars.show("items: write", 1, 4)
	bars.clear()
	if got := out.String(); !strings.Contains(got, "items: read") || !strings.Contains(got, "items: write") ||
		!strings.HasSuffix(got, "\r") {
		t.Errorf("the bars are %q", got)
	}
}
