// Package zookeeper runs Debian's ZooKeeper as one server on loopback, for tests, benchmarks
// and trial clusters. The server allows session timeouts of 1 to 10 seconds.
package zookeeper

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	serverJar  = "/usr/share/java/zookeeper.jar"
	loggingJar = "/usr/share/java/slf4j-simple.jar"
)

// Installed says what the machine lacks to run a server, if anything.
func Installed() error {
	_, errJar := os.Stat(serverJar)
	_, errJava := exec.LookPath("java")
	if err := errors.Join(errJar, errJava); err != nil {
		return fmt.Errorf("install Debian's packages zookeeper and libslf4j-java: %w", err)
	}
	return nil
}

// Command returns the command of a server that listens at an address, and keeps its settings
// in a folder and its data in data/ there.
func Command(dir, address string) (*exec.Cmd, error) {
	host, port, err := net.SplitHostPort(address)
	if err := errors.Join(err, Installed()); err != nil {
		return nil, err
	}
	command := exec.Command("java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", serverJar+":"+loggingJar, "org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg")
	command.Dir = dir
	settings := fmt.Sprintf("tickTime=500\ndataDir=data\nclientPortAddress=%s\nclientPort=%s\nmaxClientCnxns=0\nadmin.enableServer=false\n", host, port)
	return command, os.WriteFile(filepath.Join(dir, "zoo.cfg"), []byte(settings), 0o666)
}

// Ready returns nil once the server at an address is serving.
func Ready(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second)) // any failure shows as no answer
	_, _ = io.WriteString(conn, "srvr")
	if answer, _ := io.ReadAll(conn); !strings.Contains(string(answer), "Mode: standalone") {
		return fmt.Errorf("ZooKeeper at %s is not serving: %q", address, answer)
	}
	return nil
}
