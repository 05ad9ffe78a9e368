package cli

import (
	"cmp"
	"context"
	"net"
	"strings"
	"time"

	"github.com/trawl/trawl/internal/base/trust"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/rpc/client"
	"github.com/trawl/trawl/internal/wire"
)

// rpcSender sends queries as the SDK does, spread over some nodes.
type rpcSender struct{ pool *client.Pool }

func dialRPC(addresses string, secure bool) (s rpcSender, err error) {
	tokens := auth.FromEnvironment()
	login := client.Credentials{Token: cmp.Or(tokens.Admin, tokens.Query)}
	if secure {
		if login.TLS, err = trust.Only(""); err != nil {
			return s, err
		}
	}
	list := strings.Split(addresses, ",")
	for _, address := range list {
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" || port[0] == '/' {
			return s, usagef("--rpc needs HOST:PORT such as 127.0.0.1:7701, or several with commas between")
		}
	}
	s.pool = client.NewPool(login)
	return s, s.pool.SetAddresses(list)
}

func (s rpcSender) prepare(body []byte) (func(context.Context) error, error) {
	request, err := query.ParseRequest(body)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		deadline, _ := ctx.Deadline()
		message, err := wire.EncodeQuery(request, max(time.Until(deadline), 1))
		if err != nil {
			return err
		}
		return s.pool.Try(ctx, func(conn *client.Conn) (bool, error) {
			var answer wire.Answer
			return true, conn.Call(ctx, wire.QueryMethod, message, answer.Add)
		})
	}, nil
}
