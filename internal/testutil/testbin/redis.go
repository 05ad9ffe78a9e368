package testbin

import (
	"net"
	"os/exec"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

// RedisPassword is what a test's Redis asks for.
const RedisPassword = "sesame-4711"

// Redis is a server on loopback that saves nothing.
type Redis struct {
	*Process
	URL    string // with the password
	Client *redis.Client
}

// StartRedis starts redis-server, and waits until it answers.
func StartRedis(t testing.TB, flags ...string) *Redis {
	t.Helper()
	address := FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	command := exec.Command(testenv.Program(t, "redis-server"), "--bind", host, "--port", port, "--save", "", "--requirepass", RedisPassword)
	command.Args = append(command.Args, flags...)
	command.Dir = t.TempDir()
	r := &Redis{Start(t, command), "redis://:" + RedisPassword + "@" + address, redis.NewClient(&redis.Options{Addr: address, Password: RedisPassword})}
	t.Cleanup(func() { r.Client.Close() })
	r.Await(func() bool { return r.Client.Ping(t.Context()).Err() == nil })
	return r
}

// Set gives a hash some fields, as names and values in turn.
func (r *Redis) Set(key string, fields ...any) {
	r.t.Helper()
	if err := r.Client.HSet(r.t.Context(), key, fields...).Err(); err != nil {
		r.t.Fatal(err)
	}
}
