package testbin

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/testenv"
)

const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// ZooKeeper is Debian's server on loopback. It allows session timeouts of 1 to 10 seconds.
type ZooKeeper struct {
	*Process
	Address string
	dir     string
}

// StartZooKeeper starts a server with no data, and waits until it answers.
func StartZooKeeper(t testing.TB) *ZooKeeper {
	t.Helper()
	if _, err := os.Stat(zooKeeperJar); err != nil {
		testenv.Missing(t, "this test needs Debian's package zookeeper: %v", err)
	}
	z := &ZooKeeper{Process: &Process{t: t}, Address: FreeAddress(t), dir: t.TempDir()}
	host, port, _ := net.SplitHostPort(z.Address)
	settings := fmt.Sprintf("tickTime=500\ndataDir=data\nclientPortAddress=%s\nclientPort=%s\nmaxClientCnxns=0\nadmin.enableServer=false\n", host, port)
	if err := os.WriteFile(filepath.Join(z.dir, "zoo.cfg"), []byte(settings), 0o666); err != nil {
		t.Fatal(err)
	}
	z.Restart()
	return z
}

// Restart starts a server that has been stopped, with the data that it had.
func (z *ZooKeeper) Restart() {
	z.t.Helper()
	command := exec.Command(testenv.Program(z.t, "java"), "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", zooKeeperJar+":/usr/share/java/slf4j-simple.jar", "org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg")
	command.Dir = z.dir
	z.Process = Start(z.t, command)
	z.Await(z.answers)
}

// Wipe removes the data of a server that has been stopped.
func (z *ZooKeeper) Wipe() {
	z.t.Helper()
	if err := os.RemoveAll(filepath.Join(z.dir, "data")); err != nil {
		z.t.Fatal(err)
	}
}

func (z *ZooKeeper) answers() bool {
	conn, err := net.Dial("tcp", z.Address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second)) // any failure shows as no answer
	_, _ = io.WriteString(conn, "srvr")
	answer, _ := io.ReadAll(conn)
	return strings.Contains(string(answer), "Mode: standalone")
}
