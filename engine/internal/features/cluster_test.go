package features_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

// startCluster returns two masters, each with half of the slots.
func startCluster(t *testing.T) (masters []*testbin.Redis) {
	ctx := t.Context()
	for half := range 2 {
		_, bus, _ := net.SplitHostPort(testbin.FreeAddress(t))
		r := testbin.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", "127.0.0.1")
		do(t, r, "cluster", "set-config-epoch", half+1)
		do(t, r, "cluster", "addslotsrange", half*8192, half*8192+8191)
		if half == 1 {
			host, port, _ := net.SplitHostPort(r.Client.Options().Addr)
			do(t, masters[0], "cluster", "meet", host, port, bus)
		}
		masters = append(masters, r)
	}
	for _, r := range masters {
		r.Await(func() bool { return strings.Contains(r.Client.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	return masters
}

func do(t *testing.T, r *testbin.Redis, command ...any) {
	t.Helper()
	if err := r.Client.Do(t.Context(), command...).Err(); err != nil {
		t.Fatalf("%v: %v", command, err)
	}
}

func TestFeaturesFromRedisCluster(t *testing.T) {
	t.Parallel()
	masters := startCluster(t)
	owner := func(key string) int { return int(masters[0].Client.ClusterKeySlot(t.Context(), key).Val() / 8192) }
	var ids []string
	for age := range 20 {
		key := fmt.Sprintf("user:%d:p", age)
		masters[owner(key)].Set(key, "age", age)
		ids = append(ids, fmt.Sprintf(`"%d"`, age))
	}
	request := `{"dag": "who", "timeout_ms": 10000, "params": {"ids": [` + strings.Join(ids, ",") + `]}}`

	p := project(t, masters[0].URL)
	p.Run("build")
	p.Write("request.json", request)
	p.Refused([]string{"query", "request.json"}, "cluster: true")

	p.Write("trawl.yaml", fmt.Sprintf(settings, masters[0].URL+"/3")+"    cluster: true\n")
	p.Refused([]string{"check"}, "redis")
	p.Write("trawl.yaml", fmt.Sprintf(settings, masters[0].URL)+"    cluster: true\n")
	s := p.Serve()
	expectAges := func() {
		t.Helper()
		status, body := s.Post("/v1/query", request)
		for age := range 20 {
			if row := fmt.Sprintf(`"%d","score":1,"channels":{"u":1},"fields":{"age":%[1]d,`, age); status != http.StatusOK || !strings.Contains(body, row) {
				t.Fatalf("got %d %s, without %s", status, body, row)
			}
		}
	}
	expectAges()

	// A key moves, as in a resharding: it is asked for while its slot migrates, and afterwards.
	const key = "user:7:p"
	from, to := masters[owner(key)], masters[1-owner(key)]
	slot := from.Client.ClusterKeySlot(t.Context(), key).Val()
	id := func(c *redis.Client) string { return c.ClusterMyID(t.Context()).Val() }
	do(t, to, "cluster", "setslot", slot, "importing", id(from.Client))
	do(t, from, "cluster", "setslot", slot, "migrating", id(to.Client))
	host, port, _ := net.SplitHostPort(to.Client.Options().Addr)
	do(t, from, "migrate", host, port, key, 0, 30000, "auth", testbin.RedisPassword)
	expectAges()
	do(t, to, "cluster", "setslot", slot, "node", id(to.Client))
	do(t, from, "cluster", "setslot", slot, "node", id(to.Client))
	expectAges()
}
