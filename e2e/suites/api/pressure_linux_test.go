package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const (
	memoryCapMiB = 512
	starved      = 20 * time.Second
)

// While one user after another goes past every bound, a bystander and the aggregator's probe must see no failure.
func TestBusyUsersStarveOnlyThemselves(t *testing.T) {
	cluster := privateCluster(t, controlplane.ClusterOptions{
		KubernetesEtcd: controlplane.OldEtcd,
		// Every refusal is then ours.
		ExtraAPIServerFlags: []string{"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0"},
	})
	admin := newClient(t, cluster.Admin)
	_, err := cluster.Kubectl.Run(t.Context(), "", "create", "clusterrolebinding", "tenants", "--clusterrole=cluster-admin", "--group=tenants")
	expect.NoError(t, err)
	tenant := func(t *testing.T, route *rest.Config, name string) collection {
		config := controlplane.WithCertificate(route, cluster.ClientCA.IssueClient(name, "tenants"))
		security, err := rest.TLSConfigFor(config)
		expect.NoError(t, err)
		// With the usual window, the client would read megabytes of a reply that nobody asks for.
		transport := &http.Transport{TLSClientConfig: security, ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}}
		t.Cleanup(transport.CloseIdleConnections)
		c := newClient(t, config).collection(components, admin.newNamespace())
		c.client = c.client.WithTransport(transport)
		expect.Eventually(t, "the role", func() error { return c.list().is(200) })
		return c
	}
	bystander := tenant(t, cluster.Admin, "bystander")
	bystander.add("web")
	probe := claimingAdmin(t, controlplane.WithCertificate(cluster.Server.Direct, cluster.FrontProxyCA.IssueClient(controlplane.FrontProxyName)))
	// Long enough for a debug build on a busy machine. A starved request would never be answered.
	bystander.client = bystander.client.WithTimeout(starved)
	probe.client = probe.client.WithTimeout(starved)
	traffic := startFlawlessLoad(t, func(writer, index int) error {
		switch writer {
		case 0:
			return bystander.merge("web", object{}.with("spec.workload.spec.size", index).json()).is(200)
		case 1:
			return bystander.list().is(200)
		case 2:
			return bystander.list("watch=1", "timeoutSeconds=1").is(200)
		}
		return probe.fetch("/apis/" + probe.apiVersion()).is(200)
	})

	for _, step := range []struct {
		name  string
		route *rest.Config
		run   func(*testing.T, collection)
	}{
		{"bounds", cluster.Server.Direct, checkBounds},
		{"slow-senders", cluster.Admin, checkSlowSenders},
		{"watches", cluster.Server.Direct, checkWatchFlood},
		{"slow-readers", cluster.Server.Direct, checkSlowReaders},
		{"dense-writes", cluster.Admin, func(t *testing.T, c collection) {
			checkDenseWrites(t, c, tenant(t, cluster.Admin, "second"), tenant(t, cluster.Admin, "third"))
		}},
	} {
		t.Run(step.name, func(t *testing.T) {
			busy := tenant(t, step.route, step.name)
			step.run(t, busy)
			expect.Eventually(t, "the busy user to be served again", func() error { return busy.create(busy.manifest(uniqueName("a"))).is(201) })
			peak, err := cluster.Server.PeakMiB()
			expect.NoError(t, err)
			if t.Logf("the server's peak so far is %.0f MiB", peak); peak > memoryCapMiB {
				t.Errorf("that is more than %d", memoryCapMiB)
			}
		})
		traffic.advance(2 * loadWriters)
	}
}

// crowd makes requests all at once, and counts their status codes.
func crowd(t *testing.T, count int, request func(index int) (int, error)) map[int]int {
	var requests sync.WaitGroup
	var mutex sync.Mutex
	codes := map[int]int{}
	for index := range count {
		requests.Go(func() {
			code, err := request(index)
			if err != nil {
				t.Error(err)
			}
			mutex.Lock()
			defer mutex.Unlock()
			codes[code]++
		})
	}
	requests.Wait()
	return codes
}

func expectCodes(t *testing.T, codes map[int]int, want ...int) {
	t.Helper()
	expect.Equal(t, fmt.Sprint("status codes among ", codes), slices.Sorted(maps.Keys(codes)), want)
}

// leaveUnread makes a request whose reply stays open until ctx ends.
func leaveUnread(ctx context.Context, c collection, path string) (int, error) {
	reply, err := c.client.Open(ctx, client.Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { reply.Body.Close() })
	return reply.StatusCode, nil
}

func checkSlowSenders(t *testing.T, c collection) {
	expectCodes(t, crowd(t, 150, func(int) (int, error) {
		rest, sender := io.Pipe()
		defer sender.Close()
		body := struct {
			io.Reader
			io.Closer
		}{io.MultiReader(strings.NewReader("{"), rest), rest}
		reply, err := c.client.Open(t.Context(), client.Request{Method: http.MethodPost, Path: c.url(), ContentType: jsonType, Stream: body})
		if err != nil {
			return 0, err
		}
		return reply.StatusCode, reply.Body.Close()
	}), 408, 429)
}

func checkWatchFlood(t *testing.T, c collection) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// Each takes ten seats.
	path, open := c.url("watch=1", "labelSelector=a+in+("+strings.Repeat("value,", 770)+"b)"), 0
	for ; open <= 1000; open++ {
		code, err := leaveUnread(ctx, c, path)
		expect.NoError(t, err)
		if code != 200 {
			expect.Equal(t, "status code", code, 429)
			break
		}
	}
	if open < 999 || open > 1000 {
		t.Errorf("%d watches were open before the refusal", open)
	}
	c.list().expect(200)
}

func checkSlowReaders(t *testing.T, c collection) {
	for index := range 4 {
		c.create(c.manifest(fmt.Sprint("large-", index)).with("spec.workload.spec.data", strings.Repeat("word ", 250_000))).expect(201)
	}
	for _, reading := range []struct{ path, accept string }{
		{c.url("watch=1"), jsonType},
		{c.url(), jsonType},
		{c.itemURL("large-0"), "application/yaml"},
		{c.itemURL("large-0?includeObject=Object"), acceptAs("Table")},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		reader := c.accepting(reading.accept)
		reader.testClient = reader.withHeader("Accept-Encoding", "identity")
		crowd(t, 600, func(int) (int, error) { return leaveUnread(ctx, reader, reading.path) })
		expect.Eventually(t, "a refusal after "+reading.path, func() error {
			refusal := c.get("large-0")
			if !strings.Contains(string(refusal.Body), "has not been read") {
				_, err := leaveUnread(ctx, reader, reading.path)
				return errors.Join(err, fmt.Errorf("the answer is %d", refusal.Code))
			}
			return refusal.is(429)
		})
		cancel()
		expect.Eventually(t, "the replies to be let go", func() error { return c.get("large-0").is(200) })
	}
}

func checkDenseWrites(t *testing.T, users ...collection) {
	sizes := []int{40_000, 20_000, 5_000, 1_000}
	expectCodes(t, crowd(t, 180, func(index int) (int, error) {
		c, name := users[index%len(users)], fmt.Sprint("dense-", index)
		body := c.withSpec(name, `{"items":`+dense(sizes[index%len(sizes)])+`}`)
		reply := c.send(http.MethodPatch, c.itemURL(name+"?fieldManager=test"), applyType, body)
		return reply.Code, reply.err
	}), 201, 429)

	// The largest that fit, changed by all their owners at once.
	apply := func(c collection, item string) response {
		body := c.withSpec("largest", `{"items":`+repeated(item, 42_000)+`}`)
		return c.send(http.MethodPatch, c.itemURL("largest?fieldManager=test"), applyType, body)
	}
	for _, c := range users {
		apply(c, `{"a":0}`).expect(201)
	}
	expectCodes(t, crowd(t, 30, func(index int) (int, error) {
		reply := apply(users[index%len(users)], fmt.Sprintf(`{"a":%d}`, index+1))
		return reply.Code, reply.err
	}), 200, 429)

	// Namespace cleanup must get through them all.
	for _, c := range users {
		c.send(http.MethodDelete, c.url(), "", "").expectText(200)
		expect.Equal(t, "objects left", len(c.list().expect(200).names()), 0)
	}
}
