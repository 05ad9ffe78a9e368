package clients

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// installed has a folder for each language.
var installed = os.Getenv("TRAWL_TEST_CLIENTS")

// styles lists the ways to call each client.
var styles = map[string][]string{"python": {"blocking", "async"}, "java": {"blocking", "async"}, "cpp": {"blocking"}}

var drivers []*driver

func TestMain(m *testing.M) {
	if err := startDrivers(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
	for _, d := range drivers {
		_ = d.process.Process.Kill()
	}
}

func startDrivers() error {
	if installed == "" {
		return nil
	}
	folders, err := os.ReadDir(installed)
	for _, folder := range folders {
		d := &driver{language: folder.Name(), process: exec.Command(filepath.Join(installed, folder.Name(), "driver"))}
		d.process.Stderr = os.Stderr
		in, inErr := d.process.StdinPipe()
		out, outErr := d.process.StdoutPipe()
		if err := cmp.Or(inErr, outErr, d.process.Start()); err != nil {
			return err
		}
		d.in, d.out = in, bufio.NewReader(out)
		drivers = append(drivers, d)
	}
	if len(drivers) == 0 {
		return cmp.Or(err, fmt.Errorf("no client is installed in %s", installed))
	}
	return nil
}

func needDrivers(t testing.TB) {
	if installed == "" {
		t.Skip("run make test-clients")
	}
}

// command is what a driver reads.
type command struct {
	Do     string `json:"do"` // connect, close, query, update, events, status or feeds
	Client int64  `json:"client"`

	Style     string   `json:"style,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	ZooKeeper string   `json:"zookeeper,omitempty"`
	Token     string   `json:"token,omitempty"`
	TLS       bool     `json:"tls,omitempty"`
	CAFile    string   `json:"ca_file,omitempty"`

	Stored     string          `json:"stored,omitempty"`
	Inline     string          `json:"inline,omitempty"`
	Params     json.RawMessage `json:"params,omitempty"`
	TimeoutMS  int64           `json:"timeout_ms,omitempty"`
	DeadlineMS int64           `json:"deadline_ms,omitempty"`
	NowMicros  *int64          `json:"now_micros,omitempty"`
	Partial    bool            `json:"partial,omitempty"`
	Variant    string          `json:"variant,omitempty"`
	Debug      int             `json:"debug,omitempty"`
	Why        []string        `json:"why,omitempty"`

	Name string            `json:"name,omitempty"` // of a table or stream
	Rows []json.RawMessage `json:"rows,omitzero"`

	Users []string `json:"users,omitempty"` // a feed is asked for each
	HTTP  string   `json:"http,omitempty"`  // at this HOST:PORT, and not through the client
}

// driver is the one process of a language.
type driver struct {
	language string
	process  *exec.Cmd

	mu  sync.Mutex
	in  io.Writer
	out *bufio.Reader
}

func (d *driver) exchange(c command) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	hung := time.AfterFunc(2*time.Minute, func() { _ = d.process.Process.Kill() })
	defer hung.Stop()
	if err := json.NewEncoder(d.in).Encode(c); err != nil {
		return nil, err
	}
	return d.out.ReadBytes('\n')
}

// client is a client in a driver.
type client struct {
	name   string
	t      testing.TB
	driver *driver
	id     int64
	style  string
}

var lastID atomic.Int64

// unconnected returns a client for each language and style.
func unconnected(t testing.TB) (clients []*client) {
	needDrivers(t)
	for _, d := range drivers {
		for _, style := range styles[d.language] {
			clients = append(clients, &client{d.language + " " + style, t, d, lastID.Add(1), style})
		}
	}
	return clients
}

func connectAll(t testing.TB, addresses ...string) []*client {
	t.Helper()
	clients := unconnected(t)
	for _, c := range clients {
		c.connect(command{Addresses: addresses}).succeeds()
	}
	return clients
}

// eachClient runs a subtest for each language and style, all at once.
func eachClient(t *testing.T, test func(*testing.T, *client)) {
	t.Parallel()
	for _, c := range unconnected(t) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.t = t
			test(t, c)
		})
	}
}

// connect makes the client, in place of any that it was before.
func (c *client) connect(config command) reply {
	c.t.Helper()
	config.Do, config.Style = "connect", c.style
	c.do(command{Do: "close"})
	c.t.Cleanup(func() { c.do(command{Do: "close"}) })
	return c.do(config)
}

func (c *client) do(what command) reply {
	c.t.Helper()
	what.Client = c.id
	body, err := c.driver.exchange(what)
	r := reply{client: c, body: body}
	if err = cmp.Or(err, json.Unmarshal(body, &r)); err != nil {
		c.t.Fatalf("the driver of %s failed at %s: %v", c.name, what.Do, err)
	}
	return r
}

// reply is what a driver writes. It takes an error's code from the error's type, if the language has types for them.
type reply struct {
	client *client
	body   []byte

	Error   struct{ Code, Message string }
	Results map[string][]struct{ ID string }
}

func (r reply) succeeds() reply {
	r.client.t.Helper()
	if r.Error.Code != "" {
		r.client.t.Fatalf("%s: %s", r.client.name, r.body)
	}
	return r
}

func (r reply) fails(code string) reply {
	r.client.t.Helper()
	if r.Error.Code != code {
		r.client.t.Errorf("%s: want %s, got %.500s", r.client.name, code, r.body)
	}
	return r
}

// eventually waits for a condition that a client meets once it has reconnected.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
