package build

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/ids"
)

// shuffle reads a job's files, and returns the lines of each part.
func (p project) shuffle(job Job) [][]string {
	parts, codec := make([][]string, job.Recipe.Parts), must(job.codec())
	for file := range job.Files {
		var out bytes.Buffer
		if err := job.Read(p.t.Context(), file, &out); err != nil {
			p.t.Fatal(err)
		}
		for line := range strings.Lines(out.String()) {
			part := 0
			if key := must(codec.parse([]byte(strings.TrimSuffix(line, "\n")))).key; len(key) > 0 {
				part = ids.Part(string(key), len(parts))
			}
			parts[part] = append(parts[part], line)
		}
	}
	return parts
}

func (p project) part(job Job, number int, lines []string) (*Made, error) {
	return job.Part(p.t.Context(), number, strings.NewReader(strings.Join(lines, "")+"\n"))
}

func (p project) plan() *Plan { return must(NewPlan(p.t.Context(), p.config(), Options{})) }

func (p project) work(plan *Plan) (made []Made) {
	for _, job := range plan.Jobs {
		for number, lines := range p.shuffle(job) {
			made = append(made, *must(p.part(job, number, lines)))
		}
	}
	return made
}

func (p project) spread() (*Report, error) {
	plan := p.plan()
	return plan.Publish(p.t.Context(), p.config(), p.work(plan))
}

func TestASpreadBuildCountsAndWarnsAsALocalOne(t *testing.T) {
	local, spread := newProject(t), newProject(t)
	for _, p := range []project{local, spread} {
		p.Write("trawl.yaml", "parts: 3\n"+strings.Replace(twoTables, "t.csv", "'t*.csv'", 1)+
			"  v: {kind: dense, key: id, vector: v, source: v, max_bad_rows: 3}\n"+
			"  j: {kind: kv, key: id, source: j, where: \"id != 'out'\", fields: {late: int, never: int}}\n")
		p.Write("t-blank.csv", "\n")
		p.Write("t1.csv", "id,price\n1,5\n7.0,5\n")
		p.Write("t2.csv", "id,price\n1,6\n7.0,6\n")
		p.Write("v/1.csv", "id,v\nzero,\"[0,0,0]\"\n")
		p.Write("v/2.csv", "id,v\na,\"[1,2]\"\n")
		p.Write("v/3.csv", "id,v\nb,\"[1,2,3]\"\nc,\"[3,4]\"\n")
		p.Write("j/1.jsonl", `{"id": "a"}`)
		p.Write("j/2.jsonl", `{"id": "out", "late": 1}`)
	}
	report := must(spread.spread())
	want(t, []any{report.Tables[3].BadRows, spread.current().Tables["v"].Schema.Dim, len(report.Warnings)}, "[2 2 2]")
	localReport := local.build(Options{})
	// Where files differ, so may the wording of a fault.
	for _, r := range []*Report{report, localReport} {
		r.Tables[3].FirstBad = r.Tables[3].FirstBad[1:]
		r.Warnings[0], _, _ = strings.Cut(r.Warnings[0], "always null")
	}
	want(t, spread.made(report), local.made(localReport))

	spread.edit("max_bad_rows: 3", "max_bad_rows: 1")
	_, err := spread.spread()
	wantError(t, err, "table v", "2 bad rows", "max_bad_rows", "3.csv")
}

func TestAllPartsExpireByThePlansClock(t *testing.T) {
	p := newProject(t)
	p.edit("{price: float}", "{price: float, at: time}, ttl: {field: at, after: 1h}")
	p.Write("t.csv", fmt.Sprintf("id,price,at\na,1,%d\nb,1,%d\n",
		time.Now().Add(-2*time.Hour).Unix(), time.Now().Add(-9*time.Hour).Unix()))
	plan := p.plan()
	plan.Jobs[1].Built = plan.Jobs[1].Built.Add(-5 * time.Hour)
	report := must(plan.Publish(t.Context(), p.config(), p.work(plan)))
	want(t, []int64{report.Tables[1].Rows, report.Tables[1].Expired}, "[1 1]")
}

func TestASchedulersMistakesPublishNothing(t *testing.T) {
	p := newProject(t)
	p.edit("tables:", "parts: 2\ntables:")
	p.Write("t.csv", prices(20))
	plan := p.plan()
	job, made := plan.Jobs[1], p.work(plan)
	lines := p.shuffle(job)[1]
	for says, given := range map[string][]string{
		"not in the order":  {lines[1], lines[0]},
		"repeated":          {lines[0], lines[0]},
		"belongs in part 0": p.shuffle(job)[0],
		"damaged":           {lines[0][:len(lines[0])-5] + "\n"},
		"another job":       p.shuffle(p.plan().Jobs[1])[1],
	} {
		_, err := p.part(job, 1, given)
		wantError(t, err, says)
	}
	_, err := job.Part(t.Context(), 1, strings.NewReader(lines[0]))
	wantError(t, err, "stop before")
	for says, given := range map[string][]Made{
		"part 1 was not made": made[:3],
		"under this plan":     p.work(p.plan()),
		"20 rows were read":   append(slices.Clone(made[:3]), *must(p.part(job, 1, lines[1:]))),
	} {
		_, err := plan.Publish(t.Context(), p.config(), given)
		wantError(t, err, says)
	}
	p.Write("t.csv", prices(2))
	wantError(t, job.Read(t.Context(), 0, new(bytes.Buffer)), "t.csv changed")
	want(t, p.current().Release, "0")

	must(plan.Publish(t.Context(), p.config(), append(made, made...)))
	_, err = p.spread()
	wantError(t, err, "from 20 rows to 2", "--force")
}

func FuzzLines(f *testing.F) {
	codec := newLineCodec(nil)
	f.Add(bytes.TrimSpace(codec.appendLine(nil, item{[]byte("key"), 1, 2, []byte("record")})))
	f.Add([]byte("\t0\t1\tAAAA"))
	f.Fuzz(func(t *testing.T, line []byte) {
		if it, err := codec.parse(line); err == nil && fmt.Sprintf("%s %d %d %s",
			it.key, it.file, it.row, it.record) != "key 1 2 record" {
			t.Errorf("%q passes for %+v", line, it)
		}
	})
}
