package clients

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/query"
	rpc "github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/wire"
)

// script says how a mock node answers: with messages, and then a status.
type script func(ctx context.Context) ([][]byte, error)

// mock is several nodes that do what a real one cannot be made to.
type mock struct {
	addresses []string
	script    atomic.Pointer[script]
	calls     atomic.Int32 // since the script was set, less those that only ask for a sign of life
}

func newMock(t *testing.T, nodes int) *mock {
	m := new(mock)
	server := grpc.NewServer(grpc.ForceServerCodecV2(wire.Codec{}), grpc.UnknownServiceHandler(m.handle))
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	t.Cleanup(server.Stop)
	for range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		m.addresses = append(m.addresses, listener.Addr().String())
		serving.Go(func() { _ = server.Serve(listener) })
	}
	return m
}

func (m *mock) handle(_ any, stream grpc.ServerStream) error {
	var request []byte
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	method, _ := grpc.MethodFromServerStream(stream)
	if _, _, err := wire.DecodeQuery(request); method == wire.QueryMethod && err != nil {
		return stream.SendMsg(wire.EncodeQueryFailure(err))
	}
	m.calls.Add(1)
	messages, err := (*m.script.Load())(stream.Context())
	for _, message := range messages {
		_ = stream.SendMsg(message) // the client may have seen enough
	}
	return err
}

func (m *mock) follow(s script) {
	m.script.Store(&s)
	m.calls.Store(0)
}

func (m *mock) answer(end error, messages ...[]byte) {
	m.follow(func(context.Context) ([][]byte, error) { return messages, end })
}

func failure(code fault.Code) []byte {
	return wire.EncodeQueryFailure(fault.New(code, "as scripted")).Take()
}

// record returns a real node's replies to a query.
func record(t *testing.T, address string, request *query.Request) (replies [][]byte) {
	conn, dialErr := rpc.Dial(address, rpc.Credentials{})
	request.Timeout = 10 * time.Second
	message, err := wire.EncodeQuery(request, 0)
	if err := errors.Join(dialErr, err); err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var answer wire.Answer
	if err := conn.Call(t.Context(), wire.QueryMethod, message, func(reply []byte) (bool, error) {
		replies = append(replies, reply)
		return answer.Add(reply)
	}); err != nil {
		t.Fatal(err)
	}
	return replies
}

var (
	writes    = []command{{Do: "update", Name: "items", Rows: hardRows}, {Do: "events", Name: "sales", Rows: hardRows}}
	everyCall = append([]command{feed, {Do: "status"}}, writes...)

	errGone = status.Error(codes.Unavailable, "gone")
)

func TestWhatIsRepeated(t *testing.T) {
	eachClient(t, func(t *testing.T, c *client) {
		m := newMock(t, 3)
		c.connect(command{Addresses: m.addresses}).succeeds()
		expect := func(call command, code string, calls int32) {
			t.Helper()
			if c.do(call).fails(code); m.calls.Load() != calls {
				t.Errorf("a %s that ends as %q was sent %d times, not %d", call.Do, code, m.calls.Load(), calls)
			}
		}
		for _, code := range []fault.Code{
			fault.BadRequest, fault.Unauthorized, fault.NotFound, fault.TooLarge, fault.Overloaded, fault.Internal,
			fault.Timeout, "of_a_later_version",
		} {
			m.answer(nil, failure(code))
			expect(feed, string(code), 1)
		}
		m.answer(nil, failure(fault.Unavailable))
		expect(feed, "unavailable", 2)
		m.answer(errGone)
		expect(feed, "unavailable", 3)

		for _, write := range writes {
			m.answer(errGone)
			expect(write, "unavailable", 1)
			m.answer(nil)
			expect(write, "unavailable", 1)
			m.answer(nil, failure(fault.Unavailable))
			expect(write, "unavailable", 1)
			m.answer(errGone, wire.EncodeApplied(table.Applied{Updates: 3}).Take()) // as a node that drains
			expect(write, "", 1)
		}
	})
}

func TestDeadlinesReachTheNode(t *testing.T) {
	eachClient(t, func(t *testing.T, c *client) {
		m := newMock(t, 1)
		c.connect(command{Addresses: m.addresses}).succeeds()
		m.follow(func(ctx context.Context) ([][]byte, error) {
			if end, ok := ctx.Deadline(); !ok || time.Until(end) < 30*time.Minute || time.Until(end) > 62*time.Minute {
				t.Errorf("a deadline in an hour reaches the node as %v", end)
			}
			return [][]byte{failure(fault.Overloaded)}, nil
		})
		for _, call := range everyCall {
			call.DeadlineMS = time.Hour.Milliseconds()
			c.do(call).fails("overloaded")
		}

		m.follow(func(ctx context.Context) ([][]byte, error) {
			<-ctx.Done()
			return nil, status.Error(codes.DeadlineExceeded, "too late")
		})
		for _, call := range everyCall {
			for _, call.DeadlineMS = range []int64{100, -1} {
				c.do(call).fails("timeout")
			}
		}
	})
}

// Without checksums, a changed score cannot be told from a true one. So the Go reader says which
// messages are damaged: those must be errors, and no other may crash or hang a client.
func TestDamagedRepliesAreErrors(t *testing.T) {
	server := shop(t, 4000, "").Serve()
	whole := record(t, server.RPC, &query.Request{Name: "feed", Params: map[string]any{"user": "17850"}, Why: []string{"007"}})[0]
	chunks := record(t, server.RPC, &query.Request{
		DAG: `{"nodes": [{"id": "page", "op": "search", "table": "items", "limit": 5000}], ` + allFields + `}`,
	})
	if len(chunks) < 3 {
		t.Fatalf("a large result came in %d replies", len(chunks))
	}
	eachClient(t, func(t *testing.T, c *client) {
		m := newMock(t, 1)
		c.connect(command{Addresses: m.addresses}).succeeds()
		m.answer(nil, chunks[:len(chunks)-1]...)
		c.do(feed).fails("unavailable")
		m.answer(nil, chunks[1:]...)
		c.do(feed).fails("internal")
		m.answer(nil, slices.Insert(slices.Clone(chunks), 0, chunks[0])...)
		c.do(feed).fails("internal")
		for _, message := range [][]byte{{}, {1, 2, 3}, bytes.Repeat([]byte{0xff}, 64), make([]byte, 64)} {
			m.answer(nil, message)
			for _, call := range everyCall {
				c.do(call).fails("internal")
			}
		}
		random, damaged := rand.New(rand.NewPCG(1, uint64(len(c.name)))), 0
		for range 600 {
			message, how := damage(random, whole)
			m.answer(nil, message)
			got := c.do(feed)
			if _, err := new(wire.Answer).Add(message); errors.Is(err, wire.ErrDamagedReply) {
				damaged++
				if got.Error.Code != "internal" || !strings.Contains(got.Error.Message, "damaged") {
					t.Errorf("a reply %s gives %.200s", how, got.body)
				}
			}
		}
		if damaged < 200 {
			t.Errorf("only %d messages were damaged", damaged)
		}
		m.answer(errGone, whole)
		c.do(feed).succeeds()
	})
}

func damage(random *rand.Rand, whole []byte) (message []byte, how string) {
	message, at := bytes.Clone(whole), random.IntN(len(whole))
	switch random.IntN(8) {
	case 0:
		return message[:at], fmt.Sprint("cut at ", at)
	case 1:
		copy(message[at&^3:], "\xff\xff\xff\xff")
	case 2:
		copy(message[at&^3:], "\xfc\xff\xff\x7f")
	default:
		message[at] ^= 1 << random.IntN(8)
	}
	return message, fmt.Sprintf("with %#x at %d", message[at], at)
}
