package admission

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func TestAFailingWebhookFollowsItsFailurePolicy(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	raw := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			io.WriteString(w, body)
		}
	}
	bundle := func(pem []byte) string {
		return fmt.Sprintf(", clientConfig: {caBundle: %q}", base64.StdEncoding.EncodeToString(pem))
	}
	hang := func(_ http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	cases := map[string]struct {
		phase, fields string
		handler       http.HandlerFunc
		why           string
	}{
		"error":    {validating, "", raw(500, "{}"), "failed to call webhook"},
		"garbage":  {validating, "", raw(200, "{"), "failed to call webhook"},
		"empty":    {mutating, "", raw(200, "{}"), "webhook response was absent"},
		"slow":     {validating, ", timeoutSeconds: 1", hang, "context deadline exceeded"},
		"uid":      {validating, "", answer(func(_ *request, out *response) { out.UID = "x" }), "expected response.uid"},
		"patching": {validating, "", patch("[]"), "validating webhook may not return response.patch"},
		"untyped":  {mutating, "", answer(func(_ *request, out *response) { out.Patch = []byte("[]") }), "but not response.patchType"},
		"no-patch": {mutating, "", patch("{"), "received undecodable patch"},
		"stranger": {validating, bundle(controlplane.NewAuthority("other").Cert), warn("reached"), "certificate"},
		"no-ca":    {validating, bundle(nil), warn("reached"), "certificate"},
		"bad-ca":   {validating, bundle([]byte("text")), warn("reached"), "unable to load root certificates"},
	}
	for name, c := range cases {
		s.webhook(c.phase, only(name)+c.fields, c.handler)
		s.webhook(c.phase, only(name+"-ignored")+c.fields+", failurePolicy: Ignore", c.handler)
	}
	s.webhook(validating, only("huge"), warn(strings.Repeat("x", 13<<20)))
	redirecting := http.NewServeMux()
	redirecting.Handle("/", http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	redirecting.Handle("/elsewhere", warn("followed"))
	s.webhook(validating, only("redirect"), redirecting)
	s.settle()

	for name, c := range cases {
		for _, kind := range []resource{references, components} {
			s.dryRun(kind, labelled(name)).want(t, 500, `Internal error occurred: failed calling webhook "hook.e2e.example": `, c.why)
		}
		wantEqual(t, s.try(labelled(name+"-ignored")).want(t, 201).Warnings, nil)
	}
	s.dryRun(components, labelled("huge")).want(t, 500, "length limit exceeded")
	s.dryRun(components, labelled("redirect")).want(t, 500, "307")
}

func TestAServiceIsCalledByItsNameOverPooledConnections(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	authority := controlplane.NewAuthority("webhooks")
	pair := authority.IssueServer("right." + s.namespace + ".svc")
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	expect.NoError(t, err)
	server := s.newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		warn(r.TLS.ServerName+r.URL.String())(w, r)
	}))
	var connections atomic.Int32
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	for _, name := range []string{"right", "wrong", "absent"} {
		if name != "absent" {
			service := parse(t, "{metadata: {name: %s}, spec: {type: ExternalName, externalName: localhost}}", name)
			s.send("POST", "/api/v1/namespaces/"+s.namespace+"/services", service).want(t, 201)
		}
		s.webhook(validating, fmt.Sprintf("%s, clientConfig: {caBundle: %s, service: {namespace: %s, name: %s, port: %d, path: /check}}",
			only(name), base64.StdEncoding.EncodeToString(authority.Cert), s.namespace, name, server.Listener.Addr().(*net.TCPAddr).Port), nil)
	}
	s.settle()

	s.eventuallyBoth(labelled("right"), 201, "right."+s.namespace+".svc/check?timeout=30s")
	const calls = 20
	for range calls {
		s.dryRun(components, labelled("right")).want(t, 201)
	}
	if opened := connections.Load(); opened > calls/2 {
		t.Errorf("%d connections for %d calls", opened, calls)
	}
	for _, kind := range []resource{references, components} {
		s.dryRun(kind, labelled("wrong")).want(t, 500, "certificate")
		s.dryRun(kind, labelled("absent")).want(t, 500, `service "absent" not found`)
	}
}
