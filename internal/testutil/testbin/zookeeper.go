package testbin

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testenv"
	"github.com/trawl/trawl/internal/testutil/zookeeper"
)

// ZooKeeper is Debian's server on loopback. It allows session timeouts of 1 to 10 seconds.
type ZooKeeper struct {
	*Process
	Address string
	dir     string
}

// NeedZooKeeper ends a test if ZooKeeper is not installed.
func NeedZooKeeper(t testing.TB) {
	t.Helper()
	if err := zookeeper.Installed(); err != nil {
		testenv.Missing(t, "this test needs ZooKeeper: %v", err)
	}
}

// StartZooKeeper starts a server with no data, and waits until it answers.
func StartZooKeeper(t testing.TB) *ZooKeeper {
	t.Helper()
	NeedZooKeeper(t)
	z := &ZooKeeper{Process: &Process{t: t}, Address: FreeAddress(t), dir: t.TempDir()}
	z.Restart()
	return z
}

// Restart starts a server that has been stopped, with the data that it had.
func (z *ZooKeeper) Restart() {
	z.t.Helper()
	command, err := zookeeper.Command(z.dir, z.Address)
	if err != nil {
		z.t.Fatal(err)
	}
	z.Process = Start(z.t, command)
	z.Await(func() bool { return zookeeper.Ready(z.Address) == nil })
}

// Wipe removes the data of a server that has been stopped.
func (z *ZooKeeper) Wipe() {
	z.t.Helper()
	if err := os.RemoveAll(filepath.Join(z.dir, "data")); err != nil {
		z.t.Fatal(err)
	}
}
