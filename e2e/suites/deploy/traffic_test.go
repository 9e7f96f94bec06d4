package deploy

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/expect"
)

// A balancer stands in for the Service. It passes each connection to the oldest replica that is ready.
type balancer struct {
	port     int
	lock     sync.Mutex
	replicas []*replica
}

func newBalancer(t *testing.T) *balancer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	b := &balancer{port: listener.Addr().(*net.TCPAddr).Port}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.pass(t.Context(), client.(*net.TCPConn))
		}
	}()
	return b
}

func (b *balancer) add(replicas ...*replica) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.replicas = append(b.replicas, replicas...)
}

// remove forgets replicas that have ended, since another process may take their ports.
func (b *balancer) remove(replicas ...*replica) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.replicas = slices.DeleteFunc(b.replicas, func(each *replica) bool { return slices.Contains(replicas, each) })
}

func (b *balancer) pass(ctx context.Context, client *net.TCPConn) {
	defer client.Close()
	b.lock.Lock()
	replicas := slices.Clone(b.replicas)
	b.lock.Unlock()
	index := slices.IndexFunc(replicas, func(each *replica) bool { return each.IsReady(ctx) })
	if index < 0 {
		return
	}
	server, err := net.Dial("tcp", replicas[index].address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		io.Copy(server, client)
		server.(*net.TCPConn).CloseWrite()
	}()
	io.Copy(client, server)
}

// wasNotSent reports whether the aggregator has given up on a write that it has never sent. Go's HTTP/2 client does that
// if it has just chosen a connection when the server's GOAWAY arrives, which no server can prevent.
func wasNotSent(err error) bool {
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeUnexpectedServerResponse)
	return strings.Contains(cause.Message, "cannot rewind body") || strings.Contains(cause.Message, "define Request.GetBody")
}

// write repeats a write once if it was not sent. Had it arrived after all, the repetition would fail.
func write(send func() error) error {
	if err := send(); !wasNotSent(err) {
		return err
	}
	return send()
}

// A load is a few client-go clients that create, read and delete.
type load struct {
	t     *testing.T
	steps atomic.Int64
	stop  func()
}

func startLoad(t *testing.T) *load {
	config := rest.CopyConfig(cluster.Admin)
	config.QPS, config.Burst = 100, 10
	resource := schema.GroupVersionResource{Group: "core.oam.dev", Version: "v1alpha2", Resource: "healthscopes"}
	scopes := dynamic.NewForConfigOrDie(config).Resource(resource).Namespace("default")
	step := func(ctx context.Context, name string) error {
		scope := unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "core.oam.dev/v1alpha2", "kind": "HealthScope",
			"metadata": map[string]any{"name": name}, "spec": map[string]any{"workloadRefs": []any{}},
		}}
		create := func() error {
			_, err := scopes.Create(ctx, &scope, metav1.CreateOptions{})
			return err
		}
		if err := write(create); err != nil {
			return err
		}
		if _, err := scopes.Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		return write(func() error { return scopes.Delete(ctx, name, metav1.DeleteOptions{}) })
	}
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	l := &load{t: t, stop: func() { cancel(); clients.Wait() }}
	t.Cleanup(l.stop)
	var serial atomic.Int64
	for range 4 {
		clients.Go(func() {
			for ctx.Err() == nil && !t.Failed() {
				if err := step(ctx, fmt.Sprint("load-", serial.Add(1))); err != nil && ctx.Err() == nil {
					cause, _ := apierrors.StatusCause(err, metav1.CauseTypeUnexpectedServerResponse)
					t.Errorf("a request failed at %s: %v %s", time.Now().UTC().Format(time.RFC3339Nano), err, cause.Message)
				}
				l.steps.Add(1)
			}
		})
	}
	return l
}

// advance waits for some more steps.
func (l *load) advance() {
	target := l.steps.Load() + 20
	expect.Eventually(l.t, "the load", func() error {
		if done := l.steps.Load(); done < target && !l.t.Failed() {
			return fmt.Errorf("%d of %d steps are done", done, target)
		}
		return nil
	})
}
