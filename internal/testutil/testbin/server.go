package testbin

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// FreeAddress is FindFreeAddress for a test.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, err := FindFreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	return address
}

// FindFreeAddress returns a loopback address on which nothing listens. Its port lies below those
// that the system gives to outgoing connections, which could take it before it is used.
func FindFreeAddress() (_ string, err error) {
	const lowest, count = 10_000, 22_000
	for range 100 {
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", lowest+(firstPort+portsGiven.Add(1))%count)); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", err
}

var (
	firstPort  = rand.Int32N(1 << 20) // so that test processes do not meet
	portsGiven atomic.Int32
)

// Process is a program that runs beside a test, and is killed when the test ends.
type Process struct {
	Cmd   *exec.Cmd
	t     testing.TB
	log   string
	ended chan struct{}
}

// Start starts a command, with its output going to Log.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: command, t: t, log: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = command.Wait() // Stop reports the status
		close(p.ended)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Log returns what the process has written so far.
func (p *Process) Log() string {
	data, _ := os.ReadFile(p.log)
	return string(data)
}

// Await polls until ready holds, and fails the test if the process ends first.
func (p *Process) Await(ready func() bool) {
	p.t.Helper()
	for deadline := time.After(2 * time.Minute); !ready(); {
		select {
		case <-p.ended:
			p.t.Fatalf("%s ended before it was ready:\n%s", p.Cmd, p.Log())
		case <-deadline:
			p.t.Fatalf("%s did not become ready:\n%s", p.Cmd, p.Log())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Kill ends the process with SIGKILL.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

// Stop ends the process with SIGTERM, and returns its exit status.
func (p *Process) Stop() int { return p.end(syscall.SIGTERM) }

func (p *Process) end(signal os.Signal) int {
	_ = p.Cmd.Process.Signal(signal) // it may have ended already
	return p.Wait()
}

// Wait returns the exit status once the process has ended.
func (p *Process) Wait() int {
	<-p.ended
	return p.Cmd.ProcessState.ExitCode()
}

// Server is a running trawl serve.
type Server struct {
	*Process
	URL string // http://127.0.0.1:PORT
	RPC string // 127.0.0.1:PORT
}

// Serve starts trawl serve on free loopback ports, and waits until it is ready.
func (p *Project) Serve(flags ...string) *Server {
	p.t.Helper()
	s := p.Launch(flags...)
	s.AwaitReady()
	return s
}

// Launch is Serve but waits only until it listens, for a node that is not ready until others are.
func (p *Project) Launch(flags ...string) *Server {
	p.t.Helper()
	address, rpc := FreeAddress(p.t), FreeAddress(p.t)
	command := p.Command(append([]string{"serve", "--http", address, "--rpc", rpc}, flags...)...)
	s := &Server{Process: Start(p.t, command), URL: "http://" + address, RPC: rpc}
	s.awaitOK("/healthz")
	return s
}

// AwaitReady waits until the node gives whole answers.
func (s *Server) AwaitReady() {
	s.t.Helper()
	s.awaitOK("/readyz")
}

func (s *Server) awaitOK(path string) {
	s.t.Helper()
	s.Await(func() bool {
		status, _, _ := Call(http.MethodGet, s.URL+path, "")
		return status == http.StatusOK
	})
}

// Get returns the status and body of a route.
func (s *Server) Get(path string) (int, string) {
	s.t.Helper()
	return s.call(http.MethodGet, path, "")
}

// Post sends JSON, or JSON Lines, and returns the status and body.
func (s *Server) Post(path, body string) (int, string) {
	s.t.Helper()
	return s.call(http.MethodPost, path, body)
}

func (s *Server) call(method, path, body string) (int, string) {
	s.t.Helper()
	status, answer, err := Call(method, s.URL+path, body)
	if err != nil {
		s.t.Fatalf("%v\n%s", err, s.Log())
	}
	return status, answer
}

var client = &http.Client{Timeout: time.Minute}

// Call makes an HTTP request that may fail.
func Call(method, url, body string) (status int, answer string, err error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}
