package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/trawl/trawl/internal/base/fault"
)

// Export writes one shard's rows after another's, all of one release. They come over HTTP,
// which streams them.
func (p *Proxy) Export(ctx context.Context, name string, w io.Writer) error {
	own, err := p.pin()
	if err != nil {
		return err
	}
	defer own.Unpin()
	t, err := own.Find(name)
	if err != nil {
		return err
	}
	if !own.Sharded(t) {
		return own.Export(ctx, name, w)
	}
	r := p.cluster.routes.Load()
	if lacking := r.lacking(own.Release(), p.cluster.shards, true); len(lacking) > 0 {
		return errNoReplica(own.Release(), lacking...)
	}
	for shard := range p.cluster.shards {
		if shard == r.shard {
			err = own.Export(ctx, name, w)
		} else {
			base := r.replicas[assignment{own.Release(), shard}].choose(nil).url
			err = p.download(ctx, base+"/v1/tables/"+url.PathEscape(name)+"/rows?shard_of="+own.Release(), w)
		}
		if err != nil {
			return fault.New(fault.Unavailable, "shard %d: %v", shard, err)
		}
	}
	return nil
}

func (p *Proxy) download(ctx context.Context, address string, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+p.credentials.Token)
	transport := &http.Transport{TLSClientConfig: p.credentials.TLS, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", address, response.Status)
	}
	_, err = io.Copy(w, response.Body)
	return err
}
