package api

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func TestHealthNeedsNoCredentials(t *testing.T) {
	t.Parallel()
	anonymous := newClient(t, sharedCluster(t).Server.Direct)
	for _, path := range []string{"/livez", "/readyz", "/healthz"} {
		expect.Equal(t, path, anonymous.fetch(path).expectText(200), "ok")
		contains(t, anonymous.fetch(path+"?verbose").expectText(200), "[+]", "check passed")
	}
}

func TestVersionIsReported(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	version := newClient(t, cluster.DirectAdmin(cluster.Server)).fetch("/version").expect(200)
	for _, field := range []string{"major", "minor", "gitVersion", "platform"} {
		if version.text(field) == "" {
			t.Errorf("%s is missing from %s", field, version.json())
		}
	}
}

func TestMetricsUseKubernetesNames(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	a := newAccount(t)
	c := a.admin.collection(components, a.namespace)
	changes := c.watchFromNow()
	c.add("web")
	changes.expect("ADDED web")

	newClient(t, controlplane.WithToken(cluster.Server.Direct, a.token)).fetch("/metrics").refused(403, "Forbidden")
	metrics := newClient(t, cluster.DirectAdmin(cluster.Server)).fetch("/metrics").expectText(200)
	for _, name := range []string{
		"apiserver_request_duration_seconds", "apiserver_response_sizes", "apiserver_current_inflight_requests",
		"apiserver_longrunning_requests", "apiserver_watch_events_total", "apiserver_storage_objects", "etcd_request_duration_seconds",
	} {
		expect.Equal(t, "has "+name, strings.Contains(metrics, "# TYPE "+name+" "), true)
	}
	creates := []string{"apiserver_request_total{", `verb="POST"`, `code="201"`, `group="core.oam.dev"`, `version="v1alpha2"`, `resource="components"`}
	if lineWith(metrics, creates...) == "" {
		t.Errorf("no sample has all of %v", creates)
	}
}

func lineWith(text string, parts ...string) string {
	for line := range strings.Lines(text) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			return line
		}
	}
	return ""
}

func TestLogsCarryTheAuditIDAndNoSecrets(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	a := newAccount(t)
	a.grant("User", a.user, "create")
	secret, badToken, chosenID := uniqueName("secret"), uniqueName("token"), uniqueName("audit")
	proxied := a.admin.collection(components, a.namespace)
	direct := a.components(t, controlplane.WithToken(cluster.Server.Direct, a.token))
	manifest := proxied.manifest("web").with("spec.workload.spec.password", secret)

	replies := map[int]response{
		201: proxied.create(manifest),
		409: direct.withHeader("Audit-ID", chosenID).post(direct.url(), manifest),
		// The refusal quotes the value, and the log must not repeat it.
		422: direct.create(manifest.with("metadata.labels.password", secret+" !")),
		401: a.components(t, controlplane.WithToken(cluster.Server.Direct, badToken)).list(),
	}
	expect.Equal(t, "echoed Audit-ID", replies[409].Header.Get("Audit-ID"), chosenID)

	var log []byte
	for code, reply := range replies {
		reply.expect(code)
		id := reply.Header.Get("Audit-ID")
		if id == "" {
			t.Fatalf("the %d has no Audit-ID", code)
		}
		expect.Eventually(t, "the request to be logged", func() (err error) {
			if log, err = os.ReadFile(cluster.Server.LogPath()); err == nil && lineWith(string(log), id, `"path"`, "\n") == "" {
				err = fmt.Errorf("no line has %s", id)
			}
			return err
		})
		entry, err := decodeObject([]byte(lineWith(string(log), id, `"path"`)))
		expect.NoError(t, err)
		hasFields(t, entry, map[string]string{"audit_id": id, "code": fmt.Sprint(code)})
	}
	for _, hidden := range []string{secret, badToken, a.token} {
		expect.Equal(t, "line that leaks", lineWith(string(log), hidden), "")
	}
}

func TestShutdownFailsReadinessButKeepsServing(t *testing.T) {
	t.Parallel()
	// The delay outlasts the test, which ends by killing the server.
	server, admin := startServer(t, "--data-dir="+t.TempDir(), "--shutdown-delay-duration=10m")
	expect.NoError(t, server.Signal(syscall.SIGTERM))
	expect.Eventually(t, "readiness to fail", func() error { return admin.fetch("/readyz").is(500) })
	admin.fetch("/livez").expectText(200)
	admin.collection(components, "default").add("late")
}

func TestShutdownEndsWatchesCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		server, admin := startServer(t, "--data-dir="+t.TempDir())
		changes := admin.collection(components, "default").watchFromNow()
		expect.NoError(t, server.Stop(signal))
		expect.Equal(t, "events before the end", len(changes.drain()), 0)
	}
}

func TestARequestThatShutdownCutsOffIsLogged(t *testing.T) {
	t.Parallel()
	server, admin := startServer(t, "--data-dir="+t.TempDir())
	body, sender := io.Pipe()
	defer sender.Close()
	request := client.Request{Method: http.MethodPost, Path: components.path("default"), ContentType: jsonType, Stream: body}
	go admin.client.WithHeader("Audit-ID", "unfinished").Do(t.Context(), request)
	// More than the client buffers, so the server is reading it by the time this returns.
	_, err := io.WriteString(sender, strings.Repeat(" ", 2<<20))
	expect.NoError(t, err)

	expect.NoError(t, server.Signal(syscall.SIGTERM))
	expect.Equal(t, "the exit", fmt.Sprint(server.Stop(syscall.SIGINT)), "exit status 1")
	log, err := os.ReadFile(server.LogPath())
	expect.NoError(t, err)
	contains(t, lineWith(string(log), `"audit_id":"unfinished"`, `"path"`), `"verb":"POST"`)
}
