package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

type container struct {
	Args []string
	Env  []struct {
		Name      string
		ValueFrom struct {
			Field struct{ Resource string } `yaml:"resourceFieldRef"`
		} `yaml:"valueFrom"`
	}
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path, Scheme string } `yaml:"httpGet"`
}

func TestTheRecipesForAThirdShardAndForTLS(t *testing.T) {
	dir := t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	edit := func(name string, pairs ...string) {
		text, err := os.ReadFile(filepath.Join(dir, name))
		check(err)
		check(os.WriteFile(filepath.Join(dir, name), []byte(strings.NewReplacer(pairs...).Replace(string(text))), 0o600))
	}
	check(os.CopyFS(dir, os.DirFS(filepath.Join(testenv.Root(), "configs", "kubernetes"))))
	check(os.CopyFS(filepath.Join(dir, "shard-2"), os.DirFS(filepath.Join(dir, "shard-1"))))
	edit("shard-2/kustomization.yaml", "shard-1", "shard-2", `"1"`, `"2"`)
	edit("kustomization.yaml", "shard-1]", "shard-1, shard-2]", "# components:", "components:")
	edit("trawl.yaml", "shards: 2", "shards: 3")
	t.Setenv("ZOOKEEPER_PASSWORD", "secret")
	_, err := config.Load(filepath.Join(dir, "trawl.yaml"))
	check(err)

	c := render(t, dir)["Deployment trawl-shard-2"].Spec.Template.Spec.Containers[0]
	if c.Liveness.Get.Scheme != "HTTPS" || c.Readiness.Get.Scheme != "HTTPS" || c.Readiness.Get.Path != "/readyz?partial" {
		t.Errorf("the probes are %+v and %+v", c.Liveness, c.Readiness)
	}
	told := map[string]string{}
	for _, variable := range c.Env {
		told[variable.Name] = variable.ValueFrom.Field.Resource
	}
	if told["GOMAXPROCS"] != "requests.cpu" || told["GOMEMLIMIT"] != "limits.memory" {
		t.Errorf("Go is told %v", told)
	}
}
