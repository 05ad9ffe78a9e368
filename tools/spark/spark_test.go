// Package spark tests the PySpark job beside it.
package spark

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trawl/trawl/engine/build"
	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// submit prepares spark-submit, on loopback alone and with its files in temporary folders.
func submit(t *testing.T, dir, master string, args ...string) *exec.Cmd {
	environment := os.Getenv("TRAWL_TEST_SPARK")
	jars, _ := filepath.Glob(filepath.Join(environment, "lib/python3.*/site-packages/pyspark/jars"))
	if environment == "" || len(jars) == 0 {
		testenv.Missing(t, "this test needs TRAWL_TEST_SPARK, a conda environment with pyspark")
	}
	testenv.Program(t, "java")
	home := t.TempDir() // workers write into it
	for _, name := range []string{"bin", "jars", "python"} {
		if err := os.Symlink(filepath.Join(filepath.Dir(jars[0]), name), filepath.Join(home, name)); err != nil {
			t.Fatal(err)
		}
	}
	flags := []string{"--master", master}
	for _, setting := range []string{"ui.enabled=false", "driver.host=127.0.0.1", "driver.bindAddress=127.0.0.1",
		"log.level=WARN",
		"master.rest.enabled=false", "speculation=true", "speculation.minTaskRuntime=10s"} {
		flags = append(flags, "--conf", "spark."+setting)
	}
	command := exec.Command(filepath.Join(home, "bin/spark-submit"), append(flags, args...)...)
	command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	command.Env = append(os.Environ(), "SPARK_HOME="+home, "SPARK_SCALA_VERSION=2.13", "SPARK_LOCAL_DIRS="+t.TempDir(),
		"SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=127.0.0.1",
		"PYSPARK_PYTHON="+filepath.Join(environment, "bin/python"),
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") // these start fastest
	command.Stdout, command.Stderr = new(bytes.Buffer), new(bytes.Buffer)
	return command
}

// start runs a command in its own process group, which ends with the test.
func start(t *testing.T, command *exec.Cmd) <-chan error {
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) })
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	return ended
}

func script(name string) string { return filepath.Join(testenv.Root(), "tools/spark", name) }

func TestOurHashIsSparks(t *testing.T) {
	keys := []string{"42", "user-1", "商品", "ユーザー😀", strings.Repeat("長い", 40), strings.Repeat("x", ids.MaxBytes)}
	for length := 1; length <= 70; length++ { // XXH64 goes by 32, 8, 4 and 1 bytes
		keys = append(keys, strings.Repeat("0123456789", 7)[:length])
	}
	p := testbin.New(t, map[string]string{"ids.json": string(must(json.Marshal(keys)))})
	command := submit(t, p.Dir, "local[1]", script("testdata/hashes.py"), "ids.json")
	if err := <-start(t, command); err != nil {
		t.Fatalf("%v\n%s%s", err, command.Stdout, command.Stderr)
	}
	var hashes map[string]int64
	if err := json.Unmarshal(command.Stdout.(*bytes.Buffer).Bytes(), &hashes); err != nil {
		t.Fatalf("%v\n%s", err, command.Stdout)
	}
	for _, key := range keys {
		if ours := ids.Hash(key); ours != hashes[key] {
			t.Errorf("the hash of %q is %d, and in Spark %d", key, ours, hashes[key])
		}
	}
}

const shopConfig = `parts: 3
tables:
  items: {kind: kv, key: id, source: items, max_bad_rows: 3, fields: {title: text, price: float}}
  bought: {kind: kvv, key: user, value: item, score: n, source: bought, duplicates: sum, keep: 20}
  vectors: {kind: dense, key: id, vector: v, source: vectors, duplicates: first}
  live: {kind: kv, key: id}
`

const shopDAG = `{"nodes": [
	{"id": "dear", "op": "search", "table": "items", "by": "items.price", "limit": 50},
	{"id": "history", "op": "list", "table": "bought", "key": "商品7"},
	{"id": "near", "op": "ann", "table": "vectors", "vector": [1, 2, 3], "limit": 50},
	{"id": "out", "op": "merge", "in": ["dear", "history", "near"]}]}`

// newShop repeats keys within and across files, so every table depends on the order of its source.
func newShop(t *testing.T) *testbin.Project {
	r := rand.New(rand.NewPCG(1, 1))
	id := func(n int) string {
		i := r.IntN(n)
		return []string{"", "商品", "a\tb", strings.Repeat("long", 50)}[i%3+i%2] + strconv.Itoa(i)
	}
	files := map[string]string{"trawl.yaml": shopConfig, "dags/feed.json": shopDAG}
	for file := range 2 {
		var items, bought, vectors strings.Builder
		for range 3000 {
			fmt.Fprintf(&items, "%s,word%d,%v\n", id(1500), r.IntN(50), r.Float64())
			fmt.Fprintf(&bought, "商品%d,%s,%v\n", r.IntN(40), id(40), r.Float64())
			fmt.Fprintf(&vectors, "{\"id\": %q, \"v\": [%v, %v, %v]}\n",
				id(1500), r.Float32(), r.Float32(), r.Float32())
		}
		files[fmt.Sprintf("items/%d.csv", file)] = "id,title,price\n" + items.String() + "x,bad,cheap\n"
		files[fmt.Sprintf("bought/%d.csv", file)] = "user,item,n\n" + bought.String()
		files[fmt.Sprintf("vectors/%d.jsonl", file)] = vectors.String()
	}
	return testbin.New(t, files)
}

// outcome is what must not depend on who built a project.
func outcome(t *testing.T, p *testbin.Project, report build.Report) []any {
	s := must(store.Open(t.Context(), filepath.Join(p.Dir, "store"), ""))
	defer s.Close()
	release := must(s.Current(t.Context()))
	for i, table := range report.Tables {
		stored := release.Tables[table.Name]
		stored.Built = time.Time{}
		stored.Recipe = "" // it covers the times of the files, and each project has its own
		report.Tables[i].Seconds = 0
		report.Tables[i].FirstBad = nil
		release.Tables[table.Name] = stored
	}
	var answer struct{ Results map[string][]any }
	p.JSON(&answer, "query", "--dag", "feed")
	if len(answer.Results["out"]) < 100 {
		t.Errorf("the feed is short: %v", answer)
	}
	p.Run("verify")
	return []any{report, release.Tables, answer}
}

// stalling is trawl, except that the first task to build a part 1 tells its process id and waits.
const stalling = `#!/bin/sh
if [ "$2 $3" = "part 1" ] && mkdir '%[1]s/stalled' 2>/dev/null; then
	echo $$ >'%[1]s/stalled/pid'
	while [ -s '%[1]s/stalled/pid' ]; do sleep 0.1; done
fi
exec '%[2]s' "$@"
`

// killExecutor kills the executor above the stalled task, which then goes on as an orphan.
func killExecutor(t *testing.T, p *testbin.Project, submitted *exec.Cmd, ended <-chan error) {
	pidFile, pid := filepath.Join(p.Dir, "stalled/pid"), 0
	for pid == 0 {
		select {
		case err := <-ended:
			t.Fatalf("the job ended before it built a part: %v\n%s%s", err, submitted.Stdout, submitted.Stderr)
		case <-time.After(50 * time.Millisecond):
			text, _ := os.ReadFile(pidFile)
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		}
	}
	defer p.Write("stalled/pid", "")
	for pid != submitted.Process.Pid {
		process := strings.Fields(
			string(must(exec.Command("ps", "-ww", "-o", "ppid=", "-o", "args=", "-p", strconv.Itoa(pid)).Output())))
		if slices.Contains(process, "org.apache.spark.executor.CoarseGrainedExecutorBackend") {
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			return
		}
		pid = must(strconv.Atoi(process[0]))
	}
	t.Fatal("the task does not run under an executor")
}

func TestASparkReleaseIsTheLocalOneThoughAnExecutorDies(t *testing.T) {
	local, spread := newShop(t), newShop(t)
	wrapper := filepath.Join(spread.Dir, "stalling")
	if err := os.WriteFile(wrapper, fmt.Appendf(nil, stalling, spread.Dir, testbin.Path(t)), 0o777); err != nil {
		t.Fatal(err)
	}
	command := submit(t, spread.Dir, "local-cluster[2,1,1024]", "--files", wrapper, script("build.py"), "--trawl",
		"./stalling")
	ended := start(t, command)
	killExecutor(t, spread, command, ended)
	if err := <-ended; err != nil || !strings.Contains(fmt.Sprint(command.Stderr), "Lost executor") {
		t.Fatalf("the job should lose an executor and succeed: %v\n%s%s", err, command.Stdout, command.Stderr)
	}
	var localReport, sparkReport build.Report
	local.JSON(&localReport, "build")
	_, printed, _ := strings.Cut(fmt.Sprint(command.Stdout), "{")
	if err := json.Unmarshal([]byte("{"+printed), &sparkReport); err != nil {
		t.Fatalf("%v\n%s", err, command.Stdout)
	}
	want := outcome(t, local, localReport)
	for i, got := range outcome(t, spread, sparkReport) {
		if !reflect.DeepEqual(got, want[i]) {
			t.Errorf("Spark gives\n%+v\nand a local build\n%+v", got, want[i])
		}
	}
}

func TestAFailedJobSaysWhyAndPublishesNothing(t *testing.T) {
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "parts: 2\ntables:\n  t: {kind: kv, key: id, source: t.csv, duplicates: error}\n",
		"t.csv":      "id\na\nb\nc\nb\n",
	})
	command := submit(t, p.Dir, "local[1]", script("build.py"), "--trawl", testbin.Path(t))
	err := <-start(t, command)
	if log := fmt.Sprint(command.Stdout, command.Stderr); err == nil || !strings.Contains(log, "t.csv:3 and again at") {
		t.Errorf("the job ends with %v:\n%s", err, log)
	}
	p.Refused([]string{"verify"}, "no release yet")
}
