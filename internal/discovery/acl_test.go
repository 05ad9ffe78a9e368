package discovery

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

func TestThePasswordIsChangedAndTheFolderDeleted(t *testing.T) {
	t.Parallel()
	z := testbin.StartZooKeeper(t)
	member := func(name, username, password, previous string) *follower {
		f := follow(t, Options{
			Servers: []string{z.Address}, Cluster: "main", Username: username, Password: password, PreviousPassword: previous,
		})
		f.Register(Member{Name: name})
		return f
	}
	var last *follower
	for i, login := range [][3]string{{}, {"trawl", "old"}, {"trawl", "new", "old"}, {"trawl", "new"}} {
		next := member(fmt.Sprint(i), login[0], login[1], login[2])
		z.Await(func() bool { return strings.HasSuffix(next.String(), fmt.Sprint(i)) })
		if last != nil {
			last.Close()
		}
		last = next
	}
	stale := member("stale", "trawl", "old", "")
	z.Await(func() bool { return strings.Contains(fmt.Sprint(stale.Err()), "check cluster.auth") })
	stale.Close()
	last.Close()

	conn, _, err := zk.Connect([]string{z.Address}, 10*time.Second, zk.WithLogInfo(false))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	remove := func(login string) error {
		return errors.Join(conn.AddAuth("digest", []byte(login)), conn.Delete(root+"/main", anyVersion))
	}
	z.Await(func() bool { return errors.Is(remove("trawl:old"), zk.ErrNoAuth) })
	z.Await(func() bool { return remove("trawl:new") == nil })
}
