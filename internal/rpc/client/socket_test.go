package client

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/wire"
)

// outcomes takes a call's failure, or nil for a reply.
type outcomes chan error

func (o outcomes) Reply(*wire.Received, bool) { o <- nil }
func (o outcomes) Fail(err error)             { o <- err }

// callStranger starts a call to a server that says some words to whoever connects, and no more.
func callStranger(t *testing.T, words string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.WriteString(conn, words)
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	conn, err := Dial(listener.Addr().String(), Credentials{})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ended := make(outcomes, 1)
	conn.Start(new(Started), wire.EncodeQueryFailure(io.EOF), ended)
	return <-ended
}

func TestAShardCallToWhatIsNoNodeSaysSo(t *testing.T) {
	for name, c := range map[string]struct{ words, want string }{
		"a banner that reads as a gigabyte": {"Login: ", errNotAShard.Error()},
		"a short one":                       {"L\x00\x00\x00\x02no", errNotAShard.Error()},
		"an empty reply that is not a last": {"M\x00\x00\x00\x00M\x00\x00\x00\x00", errNotAShard.Error()},
		"silence":                           {"", "did not answer a new connection"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			err := callStranger(t, c.words)
			if err == nil || fault.From(err).Code != fault.Unavailable || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want unavailable with %q", err, c.want)
			}
		})
	}
}
