package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

func TestTheScriptServesTheDemoAndLeavesNothing(t *testing.T) {
	testbin.NeedZooKeeper(t)
	testenv.Program(t, "curl")
	address, scratch := testbin.FreeAddress(t), t.TempDir()
	_, port, _ := net.SplitHostPort(address)
	command := exec.Command("./run", testbin.Path(t))
	command.Env = append(os.Environ(), "PORT="+port, "TMPDIR="+scratch)
	script := testbin.Start(t, command)
	defer script.Stop()
	script.Await(func() bool { return strings.Contains(script.Log(), "Serving until") })

	var answer struct {
		Results  struct{ Page []any }
		Coverage struct{ Answered int }
	}
	testbin.New(t, nil).JSON(&answer, "query", "--server", address, "--dag", "feed", "-p", "user=7", "-p", "k=5")
	if len(answer.Results.Page) != 5 || answer.Coverage.Answered != 2 {
		t.Errorf("the answer is %+v", answer)
	}
	status := script.Stop()
	left, _ := os.ReadDir(scratch)
	if _, _, err := testbin.Call("GET", "http://"+address+"/healthz", ""); err == nil || status != 0 || len(left) > 0 {
		t.Errorf("the script ended with %d, and left %v and a node that gives %v:\n%s", status, left, err, script.Log())
	}
}

func TestTheConformanceScenariosPassOnThreeShards(t *testing.T) {
	check := testenv.Shared(t, "conformance/check")
	command := exec.Command(check, testbin.Path(t), "core", "operators", "pages", "--shards", "3", "--zookeeper",
		testbin.StartZooKeeper(t).Address)
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Selector struct {
			MatchLabels map[string]string `yaml:"matchLabels"`
		}
		ClusterIP string                `yaml:"clusterIP"`
		Target    struct{ Name string } `yaml:"scaleTargetRef"`
		Template  struct {
			Metadata struct{ Labels map[string]string }
			Spec     struct {
				Containers []container
			}
		}
	}
}

func render(t *testing.T, dir string) map[string]manifest {
	command := exec.Command(testenv.Program(t, "kustomize"), "build", dir)
	command.Stderr = t.Output()
	text, err := command.Output()
	all := map[string]manifest{}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil; {
		var m manifest
		err = decoder.Decode(&m)
		all[m.Kind+" "+m.Metadata.Name] = m
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return all
}

func TestTheManifestsCoverEveryShard(t *testing.T) {
	dir := filepath.Join(testenv.Root(), "configs", "kubernetes")
	all := render(t, dir)
	t.Setenv("ZOOKEEPER_PASSWORD", "secret")
	cfg, err := config.Load(filepath.Join(dir, "trawl.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	if ip := all["Service trawl-pods"].Spec.ClusterIP; ip != "None" {
		t.Errorf("the name for RPC clients does not give the pods' addresses: its clusterIP is %q", ip)
	}
	for shard := range cfg.Cluster.Shards {
		name, label := fmt.Sprintf("trawl-shard-%d", shard), fmt.Sprint(shard)
		deployment := all["Deployment "+name].Spec
		labels := []string{
			deployment.Selector.MatchLabels["shard"], deployment.Template.Metadata.Labels["shard"],
			all["PodDisruptionBudget "+name].Spec.Selector.MatchLabels["shard"],
		}
		if scaled := all["HorizontalPodAutoscaler "+name].Spec.Target.Name; scaled != name ||
			!slices.Equal(labels, []string{label, label, label}) {
			t.Fatalf("shard %d: the autoscaler scales %q, and the labels are %q", shard, scaled, labels)
		}
		// With --help the flags are parsed, and nothing is served.
		args := strings.ReplaceAll(strings.Join(deployment.Template.Spec.Containers[0].Args, " "), "$(SHARD)", label)
		testbin.New(t, nil).Run(append(strings.Fields(args), "--help")...)
	}
}
