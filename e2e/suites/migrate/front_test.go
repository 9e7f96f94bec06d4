package migrate

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// front is a load balancer for the kube-apiservers, through which alone `migrate` reaches them.
type front struct {
	kubeconfig string

	// Writes take turns, so that a kill falls between two.
	mutex sync.Mutex
	run   atomic.Pointer[run]
}

// run is one execution of `migrate`.
type run struct {
	// beforeWrite sees each write as METHOD PATH BODY, and says whether to kill the command once it is made.
	beforeWrite func(write string) bool
	// onLine sees each line of output, and says whether to kill the command.
	onLine func(line string) bool

	ctx  context.Context
	kill context.CancelFunc
}

type (
	backendKey struct{}
	runKey     struct{}
)

func newFront(t *testing.T, apiServers [2]*rest.Config) *front {
	f := &front{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	quiet := log.New(io.Discard, "", 0)
	var backends []http.Handler
	for _, config := range apiServers {
		target, err := url.Parse(config.Host)
		expect.NoError(t, err)
		backend := httputil.NewSingleHostReverseProxy(target)
		backend.ErrorLog = quiet
		backend.Transport, err = rest.TransportFor(config)
		expect.NoError(t, err)
		backends = append(backends, backend)
	}
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(f)
	server.Config.ErrorLog = quiet
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		// A killed run's last writes may be read late, and must not count as the next run's.
		ctx = context.WithValue(ctx, runKey{}, f.run.Load())
		return context.WithValue(ctx, backendKey{}, backends[int(connections.Add(1))%len(backends)])
	}
	var err error
	server.TLS, err = cluster.StandIn(server.Listener.Addr().String(), f.kubeconfig)
	expect.NoError(t, err)
	server.StartTLS()
	t.Cleanup(server.Close)
	return f
}

func (f *front) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	backend := request.Context().Value(backendKey{}).(http.Handler)
	isReview := strings.HasSuffix(request.URL.Path, "/selfsubjectaccessreviews")
	if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") || isReview {
		backend.ServeHTTP(response, request)
		return
	}
	body, err := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	f.mutex.Lock()
	defer f.mutex.Unlock()
	switch run := request.Context().Value(runKey{}).(*run); {
	case err != nil || run.ctx.Err() != nil || request.Context().Err() != nil:
		response.WriteHeader(http.StatusBadGateway)
	case run.beforeWrite != nil && run.beforeWrite(request.Method+" "+request.URL.Path+" "+string(body)):
		backend.ServeHTTP(httptest.NewRecorder(), request)
		run.kill()
		response.WriteHeader(http.StatusBadGateway)
	default:
		backend.ServeHTTP(response, request)
	}
}

type outcome string

const (
	succeeded outcome = "succeeded"
	failed    outcome = "failed"
	killed    outcome = "killed"
)

func (f *front) try(t *testing.T, r run, flags ...string) (string, outcome) {
	path, err := controlplane.ServerPath()
	expect.NoError(t, err)
	if r.ctx == nil {
		r.ctx = t.Context()
	}
	r.ctx, r.kill = context.WithCancel(r.ctx)
	defer r.kill()
	f.mutex.Lock()
	f.run.Store(&r)
	f.mutex.Unlock()
	args := []string{"migrate", "--kubeconfig=" + f.kubeconfig, "--write-timeout=500ms", "--timeout=" + controlplane.Patience.String()}
	command := exec.CommandContext(r.ctx, path, append(args, flags...)...)
	command.Env, command.Dir = []string{}, t.TempDir()
	pipe, err := command.StdoutPipe()
	expect.NoError(t, err)
	command.Stderr = command.Stdout
	expect.NoError(t, command.Start())
	var output strings.Builder
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		output.WriteString(lines.Text() + "\n")
		if r.onLine != nil && r.onLine(lines.Text()) {
			r.kill()
		}
	}
	switch err := command.Wait(); {
	case r.ctx.Err() != nil:
		return output.String(), killed
	case err != nil:
		return output.String(), failed
	}
	return output.String(), succeeded
}

func (f *front) migrate(t *testing.T, want outcome, r run, flags ...string) string {
	t.Helper()
	output, got := f.try(t, r, flags...)
	if got != want {
		t.Fatalf("migrate %v %s:\n%s", flags, got, output)
	}
	return output
}

// readOnly fails the test on any write.
func readOnly(t *testing.T) run {
	return run{beforeWrite: func(write string) bool {
		t.Errorf("it wrote: %s", write)
		return true
	}}
}

var revisions = regexp.MustCompile(`\d{3,}`)

// killAfterEveryWrite runs the command to its end. Each run is killed once it has made a write that
// no earlier one made, before it sees the answer. `identify` sees each write, and says which are alike.
func (f *front) killAfterEveryWrite(t *testing.T, identify func(write string) string, onLine func(string) bool, flags ...string) {
	seen := map[string]bool{}
	isNew := func(write string) bool {
		key := revisions.ReplaceAllString(identify(write), "")
		wasSeen := seen[key]
		seen[key] = true
		return !wasSeen
	}
	for range 200 {
		output, got := f.try(t, run{beforeWrite: isNew, onLine: onLine}, flags...)
		if got == failed {
			t.Fatalf("after %d kills, migrate failed:\n%s", len(seen), output)
		}
		// The last write of all removes the record.
		if seen["DELETE /api/v1/namespaces/kube-system/configmaps/oam-migration "] {
			t.Logf("killed %d times", len(seen))
			return
		}
	}
	t.Fatal("migrate makes no progress")
}

// cutEtcd leads to etcd until a request names `key`, and then calls `cut`.
func cutEtcd(t *testing.T, key string, cut func()) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		etcd, err := net.Dial("tcp", strings.TrimPrefix(cluster.Etcd.Endpoints[0], "http://"))
		if err != nil {
			return
		}
		defer etcd.Close()
		go io.Copy(client, etcd)
		var sent bytes.Buffer
		for !bytes.Contains(sent.Bytes(), []byte(key)) {
			if _, err := io.CopyN(io.MultiWriter(etcd, &sent), client, 1); err != nil {
				return
			}
		}
		cut()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return "--etcd-servers=http://" + listener.Addr().String()
}
