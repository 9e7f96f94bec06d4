package controller

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/expect"
)

// discardLog hides the broken connections that a killed controller leaves behind.
var discardLog = log.New(io.Discard, "", 0)

// newProxy returns a handler that passes requests to kube-apiserver with the credentials of config.
func newProxy(t *testing.T, config *rest.Config) *httputil.ReverseProxy {
	target, err := url.Parse(config.Host)
	expect.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = discardLog
	proxy.Transport, err = rest.TransportFor(config)
	expect.NoError(t, err)
	return proxy
}

// serveProxy serves a handler on loopback until the test ends, and returns the path of a kubeconfig that leads to it.
func serveProxy(t *testing.T, handler http.Handler) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = discardLog
	var err error
	server.TLS, err = cluster.StandIn(server.Listener.Addr().String(), path)
	expect.NoError(t, err)
	server.StartTLS()
	t.Cleanup(server.Close)
	return path
}
