package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

// mortal is a listener whose connections end with it. kfake goes on answering those of a broker that it has removed.
type mortal struct {
	net.Listener
	life context.Context
	die  context.CancelFunc
}

func (m mortal) Accept() (net.Conn, error) {
	conn, err := m.Listener.Accept()
	if err == nil {
		context.AfterFunc(m.life, func() { conn.Close() })
	}
	return conn, err
}

func (m mortal) Close() error {
	defer m.die()
	return m.Listener.Close()
}

func TestTheOtherBrokersAreAskedWhenTheListedOneDies(t *testing.T) {
	broker, cluster := startBroker(t, 1, kfake.NumBrokers(2), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		life, die := context.WithCancel(context.Background())
		return mortal{listener, life, die}, err
	}))
	cluster.Brokers = cluster.Brokers[:1]
	check(t, broker.MoveTopicPartition("t", 0, 0))
	topic := open(t, cluster)
	produce(t, topic, "a")
	f := follow(t, topic, nil)
	f.expect("a")
	check(t, broker.RemoveNode(0))
	produce(t, open(t, &config.Kafka{Brokers: broker.ListenAddrs()}), "b")
	f.expect("a", "b")
}

// demandToken makes the broker speak OAUTHBEARER, which kfake lacks, and accept one first message.
func demandToken(broker *kfake.Cluster, want string) {
	broker.ControlKey(int16(kmsg.SASLHandshake), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return request.ResponseKind(), nil, request.(*kmsg.SASLHandshakeRequest).Mechanism == "OAUTHBEARER"
	})
	broker.ControlKey(int16(kmsg.SASLAuthenticate), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) != want {
			response.SASLAuthBytes = []byte(`{"status":"invalid_token"}`)
		}
		return response, nil, true
	})
}

func TestOAuthBearerWithClientCredentials(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	demandToken(broker, "n,,\x01auth=Bearer me.secret.read\x01logicalCluster=c1\x01\x01")
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "%s.%s.%s", "expires_in": 3600}`, id, secret, r.FormValue("scope"))
	}))
	defer issuer.Close()
	cluster.SASL = &config.SASL{
		Mechanism: "oauthbearer", TokenURL: issuer.URL, Username: "me", Password: "secret", Scope: "read",
		Extensions: map[string]string{"logicalCluster": "c1"},
	}
	topic := open(t, cluster)
	produce(t, topic, "a")
	follow(t, topic, nil).expect("a")
}

func TestARenewedTokenFileTakesEffect(t *testing.T) {
	broker, cluster := startBroker(t, 1)
	demandToken(broker, "n,,\x01auth=Bearer fresh\x01\x01")
	cluster.SASL = &config.SASL{Mechanism: "oauthbearer", TokenFile: filepath.Join(t.TempDir(), "token")}
	check(t, os.WriteFile(cluster.SASL.TokenFile, []byte("stale\n"), 0o600))
	f := follow(t, open(t, cluster), nil)
	eventually(t, "a refusal", func() bool { return strings.Contains(f.Status().Error, "invalid_token") })
	check(t, os.WriteFile(cluster.SASL.TokenFile, []byte("fresh\r\n"), 0o600))
	f.expect()
}

func TestRenewedCertificatesTakeEffect(t *testing.T) {
	oldCert, oldKey := testbin.Certificate(t)
	cert, key := testbin.Certificate(t)
	pair := must(tls.LoadX509KeyPair(cert, key))
	var shown atomic.Bool
	_, cluster := startBroker(t, 1, kfake.TLS(&tls.Config{
		Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(s tls.ConnectionState) error {
			shown.Store(s.PeerCertificates[0].Equal(pair.Leaf))
			return nil
		},
	}))
	cluster.TLS = &config.KafkaTLS{CA: oldCert, Cert: oldCert, Key: oldKey}
	f := follow(t, open(t, cluster), nil)
	if err := f.CatchUp(t.Context(), 100*time.Millisecond); err == nil {
		t.Fatal("a broker of an unknown authority was trusted")
	}
	check(t, os.Rename(cert, oldCert))
	check(t, os.Rename(key, oldKey))
	f.expect()
	if !shown.Load() {
		t.Error("the client showed its old certificate")
	}
}
