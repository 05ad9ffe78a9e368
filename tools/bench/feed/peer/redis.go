package peer

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/tools/bench/workload"
)

const snapshot = "redis.rdb"

// Redis is a running redis-server that holds a shop.
type Redis struct {
	*workload.Process
	address string
}

// StartRedis starts the program on the shop's snapshot, which it first makes if the cache
// lacks it, and waits until that is loaded.
func StartRedis(ctx context.Context, program string, shop workload.Shop) (*Redis, error) {
	dir, err := shop.Dir()
	if err != nil {
		return nil, err
	}
	g := shop.Generator()
	if err := workload.Cached(filepath.Join(dir, snapshot), recipe(g), func() error {
		return save(ctx, program, dir, g)
	}); err != nil {
		return nil, err
	}
	return start(ctx, program, dir)
}

func start(ctx context.Context, program, dir string) (*Redis, error) {
	address, err := testbin.FindFreeAddress()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	command := exec.Command(program, "--bind", host, "--port", port, "--dir", dir, "--dbfilename", snapshot,
		"--save", "", "--rdbcompression", "no", "--latency-tracking", "no")
	process, err := workload.Start(command, filepath.Join(dir, "redis.log"))
	if err != nil {
		return nil, err
	}
	r := &Redis{process, address}
	return r, process.Await(ctx, func() error { return r.do("DBSIZE") })
}

// do runs a command whose reply is one line.
func (r *Redis) do(name string, arguments ...string) error {
	c, err := dial(r.address)
	if err != nil {
		return err
	}
	defer c.Close()
	c.command(name, arguments...)
	c.number()
	return c.err
}

// recipe is the commands that load a sample of the shop.
func recipe(g *workload.Generator) string {
	c := new(conn)
	for id := 1; id <= 100; id++ {
		putItem(c, g, id)
		putUser(c, g, id)
	}
	return string(appendList(c.out, g.Popular()))
}

// save loads an empty Redis, and has it write the snapshot.
func save(ctx context.Context, program, dir string, g *workload.Generator) error {
	if err := os.RemoveAll(filepath.Join(dir, snapshot)); err != nil {
		return err
	}
	r, err := start(ctx, program, dir)
	if err != nil {
		return err
	}
	defer r.Stop()
	c, err := dial(r.address)
	if err != nil {
		return err
	}
	defer c.Close()
	inStock, pending := make(stock, g.Items/8+1), 0
	for id := 1; id <= g.Items && c.err == nil; id++ {
		pending += putItem(c, g, id)
		if id <= g.Users() {
			pending += putUser(c, g, id)
		}
		if g.Item(id).Stock > 0 {
			inStock.add(uint32(id))
		}
		if id == g.Items {
			pending += set(c, stockKey, 0, inStock) + set(c, popularKey, 0, appendList(nil, g.Popular()))
		} else if pending < 1000 {
			continue
		}
		c.flush()
		for ; pending > 0; pending-- {
			c.number()
		}
		c.reset()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if c.err != nil {
		return c.err
	}
	return r.do("SAVE")
}

// set, putItem and putUser return how many commands they added.
func set(c *conn, table byte, id int, value []byte) int {
	c.begin("SET", 2)
	c.key(table, uint32(id))
	c.bytes(value)
	return 1
}

func putItem(c *conn, g *workload.Generator, id int) (commands int) {
	c.begin("VADD", 8)
	c.words(vectorSet, "FP32")
	c.bytes(appendVector(nil, g.ItemVector(id)))
	c.bytes(le.AppendUint32(nil, uint32(id)))
	c.words("M", strconv.Itoa(graphM), "EF", strconv.Itoa(graphEfConstruction))
	commands = 1 + set(c, itemKey, id, appendRow(nil, g.Item(id)))
	for table := range workload.X2ITables {
		if list := g.Neighbours(table, id); list != nil {
			commands += set(c, firstX2IKey+byte(table), id, appendList(nil, list))
		}
	}
	return commands
}

func putUser(c *conn, g *workload.Generator, id int) int {
	return set(c, historyKey, id, appendHistory(nil, g.History(id))) + set(c, userVectorKey, id,
		appendVector(nil, g.UserVector(id)))
}
