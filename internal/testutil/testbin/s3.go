package testbin

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

const s3Identity = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "List", "Write"],
	"credentials": [{"accessKey": "test-key", "secretKey": "test-secret"}]}]}`

// S3 starts SeaweedFS on loopback with one bucket, and returns a function that gives
// the address of a path in it. It sets the test's AWS variables, so that neither the
// test nor its commands look for credentials or an endpoint anywhere else.
func S3(t testing.TB) (address func(path string) string) {
	t.Helper()
	weed, dir := testenv.Program(t, "weed"), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(s3Identity), 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0")
	command.Dir = dir
	urls := map[string]string{}
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port", "s3.port.grpc"} {
		free := FreeAddress(t)
		_, port, _ := net.SplitHostPort(free)
		urls[flag], command.Args = "http://"+free, append(command.Args, "-"+flag+"="+port)
		if service, ok := strings.CutSuffix(flag, ".port.grpc"); ok { // no flag moves these sockets
			t.Cleanup(func() { os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%s.sock", service, port)) })
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_SESSION_TOKEN": "",
		"AWS_REGION": "us-east-1", "AWS_ENDPOINT_URL": urls["s3.port"], "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	Start(t, command).Await(func() bool {
		// A file written through the filer makes the bucket, and shows that a volume is ready.
		written, _, _ := Call(http.MethodPut, urls["filer.port"]+"/buckets/trawl/ready", "{}")
		answered, _, _ := Call(http.MethodGet, urls["s3.port"]+"/healthz", "")
		return written == http.StatusCreated && answered == http.StatusOK
	})
	return func(path string) string {
		return fmt.Sprintf("s3://trawl/%s?endpoint=%s&use_path_style=true", path, urls["s3.port"])
	}
}
