package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/tools/bench/workload"
)

// One shard with no replica, no refresh or sync during the load, and nothing indexed that no query needs.
// Like Trawl, it keeps no positions, holds each order's text, and can replace an order by its id.
const indexSettings = `{
  "settings": {"number_of_shards": 1, "number_of_replicas": 0, "refresh_interval": "-1", "requests.cache.enable": false,
    "translog": {"durability": "async", "sync_interval": "120s", "flush_threshold_size": "4gb"},
    "search.concurrent_segment_search.mode": "none"},
  "mappings": {"dynamic": "strict", "properties": {
    "id": {"type": "long", "index": false},
    "member": {"type": "keyword", "doc_values": false},
    "at": {"type": "date", "format": "epoch_second"},
    "status": {"type": "keyword", "eager_global_ordinals": true},
    "category": {"type": "keyword", "eager_global_ordinals": true},
    "total": {"type": "double", "index": false},
    "title": {"type": "text", "index_options": "freqs"}}}}`

const nodeSettings = `
discovery.type: single-node
network.host: 127.0.0.1
http.port: %s
transport.port: %s
path.data: %[3]s/data
path.logs: %[3]s/logs
indices.memory.index_buffer_size: 30%%
cluster.routing.allocation.disk.threshold_enabled: false
`

// These are the options that it ships with, less the log of collections, and with the collector that costs the least CPU.
const javaOptions = `-Xms4g
-Xmx4g
-XX:+UseParallelGC
-Djava.io.tmpdir=${OPENSEARCH_TMPDIR}
--add-modules=jdk.incubator.vector
-javaagent:agent/opensearch-agent.jar
--add-opens=java.base/java.nio=ALL-UNNAMED
-Dorg.apache.lucene.store.MMapDirectory.sharedArenaMaxPermits=1
`

const nobody = 65534

type openSearch struct {
	*workload.Process
	url    string
	client *http.Client
}

// startOpenSearch runs the OpenSearch of a conda environment, with all its files in dir.
func startOpenSearch(ctx context.Context, environment, dir string) (*openSearch, error) {
	address, errHTTP := testbin.FindFreeAddress()
	transport, errTransport := testbin.FindFreeAddress()
	_, httpPort, _ := net.SplitHostPort(address)
	_, transportPort, _ := net.SplitHostPort(transport)
	home, config := filepath.Join(environment, "libexec", "opensearch"), filepath.Join(dir, "config")
	err := errors.Join(errHTTP, errTransport, os.RemoveAll(config),
		os.CopyFS(config, os.DirFS(filepath.Join(home, "config"))), os.MkdirAll(filepath.Join(dir, "logs"), 0o777),
		os.WriteFile(filepath.Join(config, "jvm.options"), []byte(javaOptions), 0o666),
		os.WriteFile(filepath.Join(config, "opensearch.yml"), fmt.Appendf(nil, nodeSettings, httpPort, transportPort, dir), 0o666))
	command := exec.Command(filepath.Join(home, "bin", "opensearch"))
	command.Dir = dir
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "OPENSEARCH_JAVA_HOME=" + filepath.Join(environment, "lib", "jvm"),
		"OPENSEARCH_PATH_CONF=" + config, "OPENSEARCH_TMPDIR=" + dir,
	}
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		err = errors.Join(err, exec.Command("chown", "-R", fmt.Sprint(nobody), dir).Run())
	}
	if err != nil {
		return nil, err
	}
	o := &openSearch{url: "http://" + address}
	o.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workload.Callers(), DisableCompression: true}}
	if o.Process, err = workload.Start(command, filepath.Join(dir, "log")); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	return o, o.Await(ctx, func() error {
		return o.call(ctx, http.MethodGet, "/_cluster/health?wait_for_status=green", nil, nil)
	})
}

func (o *openSearch) call(ctx context.Context, method, path string, body []byte, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, o.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := o.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s %s: %s: %.500s", method, path, response.Status, text)
	case into == nil:
		return nil
	}
	return json.Unmarshal(text, into)
}

// index loads the orders, and returns the server's CPU until they are durable and can be searched.
// It then merges the index into one segment, which makes queries faster and is not counted.
func (o *openSearch) index(ctx context.Context, source string) (time.Duration, error) {
	if err := o.call(ctx, http.MethodPut, "/orders", []byte(indexSettings), nil); err != nil {
		return 0, err
	}
	before, errBefore := o.Usage()
	err := errors.Join(o.load(ctx, source),
		o.call(ctx, http.MethodPost, "/orders/_refresh", nil, nil), o.call(ctx, http.MethodPost, "/orders/_flush", nil, nil))
	after, errAfter := o.Usage()
	return after.CPU - before.CPU, errors.Join(errBefore, err, errAfter,
		o.call(ctx, http.MethodPost, "/orders/_forcemerge?max_num_segments=1", nil, nil),
		o.call(ctx, http.MethodPost, "/orders/_refresh", nil, nil))
}

func (o *openSearch) load(ctx context.Context, source string) error {
	const bulkBytes = 8 << 20
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	var bulk []byte
	lines := bufio.NewScanner(file)
	for id := firstID; lines.Scan(); id++ {
		if len(bulk) >= bulkBytes {
			if err := o.send(ctx, bulk); err != nil {
				return err
			}
			bulk = bulk[:0]
		}
		bulk = fmt.Appendf(bulk, "{\"index\":{\"_id\":\"%d\"}}\n%s\n", id, lines.Bytes())
	}
	return errors.Join(lines.Err(), o.send(ctx, bulk))
}

func (o *openSearch) send(ctx context.Context, bulk []byte) error {
	var reply struct{ Errors bool }
	err := o.call(ctx, http.MethodPost, "/orders/_bulk?filter_path=errors", bulk, &reply)
	if reply.Errors {
		return errors.New("OpenSearch refused some orders")
	}
	return err
}
