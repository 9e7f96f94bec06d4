// Package bench measures oam-apiserver against the same kinds as CRDs, on one
// kube-apiserver and one etcd, with one client.
package bench

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
)

const (
	crdGroup = "core.oam.example"
	// Reads find a fixed number of objects here, and writes go elsewhere.
	readNamespace  = "bench-reads"
	writeNamespace = "bench-writes"
)

// A side is one way of reaching the objects.
type side struct {
	name, group string
	config      *rest.Config
	client      client.Client
	// serving does the work, and proxy, if there is one, passes it on.
	serving, proxy *controlplane.Process
}

func newSide(name, group string, config *rest.Config, serving, proxy *controlplane.Process) (*side, error) {
	own := rest.CopyConfig(config)
	// client-go would share one connection among clients with equal settings, unless they dial for themselves.
	own.Dial = new(net.Dialer).DialContext
	connected, err := client.New(own)
	return &side{name: name, group: group, config: config, client: connected, serving: serving, proxy: proxy}, err
}

func (s *side) reconnected() (*side, error) {
	return newSide(s.name, s.group, s.config, s.serving, s.proxy)
}

type request struct {
	// path is within the group, unless it starts with a slash.
	method, namespace, path string
	// version defaults to v1alpha2.
	version             string
	contentType, accept string
	body                string
	gzip                bool
}

func (s *side) open(ctx context.Context, r request) (*http.Response, error) {
	prefix := fmt.Sprintf("/apis/%s/%s/", s.group, cmp.Or(r.version, "v1alpha2"))
	if r.namespace != "" {
		prefix += "namespaces/" + r.namespace + "/"
	}
	if strings.HasPrefix(r.path, "/") {
		prefix = ""
	}
	encoding := "identity"
	if r.gzip {
		encoding = "gzip"
	}
	sent := client.Request{Method: r.method, Path: prefix + r.path, ContentType: r.contentType, Accept: r.accept, Body: r.body}
	return s.client.WithHeader("Accept-Encoding", encoding).Open(ctx, sent)
}

// send leaves the reply in into, and returns how long it took to arrive. A refusal or a warning is an error.
// It does not use client.Read, because growing a new buffer for each reply would be timed.
func (s *side) send(ctx context.Context, r request, into *bytes.Buffer) (time.Duration, error) {
	into.Reset()
	began := time.Now()
	response, err := s.open(ctx, r)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if _, err := into.ReadFrom(response.Body); err != nil {
		return 0, err
	}
	took := time.Since(began)
	if warning := response.Header.Get("Warning"); response.StatusCode/100 != 2 || warning != "" {
		return 0, fmt.Errorf("%s %s: %s %s: %.500s", r.method, r.path, response.Status, warning, into)
	}
	return took, nil
}

// sides installs the CRDs. The client is a service account under RBAC, so every request is authorized.
func sides(ctx context.Context, cluster *controlplane.Cluster) ([]*side, error) {
	server, err := controlplane.ServerPath()
	if err != nil {
		return nil, err
	}
	crds, err := exec.CommandContext(ctx, server, "crds", "--group", crdGroup).Output()
	if err != nil {
		return nil, err
	}
	for _, command := range []string{
		"create --filename=-",
		"create namespace " + readNamespace,
		"create namespace " + writeNamespace,
		"create serviceaccount bench --namespace=" + readNamespace,
		"create clusterrolebinding bench --clusterrole=cluster-admin --serviceaccount=" + readNamespace + ":bench",
	} {
		if _, err := cluster.Kubectl.Run(ctx, string(crds), strings.Fields(command)...); err != nil {
			return nil, err
		}
	}

	// A token is kube-apiserver's best case: it verifies a client certificate anew for each request.
	token, err := cluster.Kubectl.Run(ctx, "", "create", "token", "bench", "--namespace="+readNamespace, "--duration=4h")
	if err != nil {
		return nil, err
	}
	bearer := strings.TrimSpace(token.Stdout)
	front, back := controlplane.WithToken(cluster.Admin, bearer), controlplane.WithToken(cluster.Server.Direct, bearer)
	all := []*side{
		{name: "CRD", group: crdGroup, config: front, serving: cluster.APIServer},
		{name: "aggregated", group: controlplane.Group, config: front, serving: cluster.Server.Process, proxy: cluster.APIServer},
		{name: "direct", group: controlplane.Group, config: back, serving: cluster.Server.Process},
	}
	for index := range all {
		s, err := all[index].reconnected()
		if err != nil {
			return nil, err
		}
		all[index] = s
		err = controlplane.WaitFor(ctx, "the kinds of the side "+s.name, func(ctx context.Context) error {
			for _, plural := range []string{"components", "applicationconfigurations"} {
				if _, err := s.send(ctx, request{method: http.MethodGet, namespace: readNamespace, path: plural}, new(bytes.Buffer)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
