package kafka

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/trawl/trawl/internal/config"
)

// anyBroker is the address at which the transport asks for metadata. Given the listed brokers,
// it would ask only those, for ever.
const anyBroker = "any-broker.invalid:0"

const dialTimeout = 3 * time.Second

// dialer makes the transport's connections.
type dialer struct {
	listed []string
	known  atomic.Pointer[[]string] // as of the last metadata
	tls    *config.KafkaTLS
}

func (d *dialer) learn(brokers []kafka.Broker) {
	addresses := make([]string, len(brokers))
	for i, b := range brokers {
		addresses[i] = net.JoinHostPort(b.Host, strconv.Itoa(b.Port))
	}
	d.known.Store(&addresses)
}

func (d *dialer) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	if address != anyBroker {
		return d.dialBroker(ctx, network, address)
	}
	brokers := d.listed
	if known := d.known.Load(); known != nil {
		brokers = slices.Concat(brokers, *known)
	}
	for _, i := range rand.Perm(len(brokers)) {
		conn, err = d.dialBroker(ctx, network, brokers[i])
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return conn, err
}

// dialBroker reads the TLS files each time, so that renewed ones take effect.
func (d *dialer) dialBroker(ctx context.Context, network, address string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	if d.tls == nil {
		return plain.DialContext(ctx, network, address)
	}
	c, err := tlsConfig(d.tls)
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{NetDialer: plain, Config: c}).DialContext(ctx, network, address)
}
