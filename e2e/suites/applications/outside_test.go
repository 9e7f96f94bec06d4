package applications

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/expect"
)

// outsideHosts are the loopback servers that workflows call. The HTTP servers share their handlers, and a test's paths
// begin with its namespace.
type outsideHosts struct {
	handlers                         *http.ServeMux
	allowed, second, secure, refused *httptest.Server
	// The last two offer STARTTLS.
	mail, trustedMail, untrustedMail net.Listener
	// The secure server's pair, which is also the only one that it accepts from a client.
	certificate, key []byte

	mutex sync.Mutex
	// received has a line for each request or mail, by the namespace that it is for.
	received map[string][]string
}

var hosts *outsideHosts

// startOutsideHosts keeps its files in dir.
func startOutsideHosts(dir string) (_ *outsideHosts, err error) {
	h := &outsideHosts{handlers: http.NewServeMux(), received: map[string][]string{}}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		namespace, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		body, _ := io.ReadAll(r.Body)
		h.record(namespace, r.Method, path, r.Header.Get("Authorization"), r.Header.Get("X-Key"), string(body))
		h.handlers.ServeHTTP(w, r)
	})
	h.handlers.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "fine") })
	h.allowed, h.second, h.refused = httptest.NewServer(handler), httptest.NewServer(handler), httptest.NewServer(handler)
	h.secure = httptest.NewUnstartedServer(handler)
	if h.certificate, h.key, err = makeCertificate(); err != nil {
		return nil, err
	}
	own, err := tls.X509KeyPair(h.certificate, h.key)
	if err != nil {
		return nil, err
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(h.certificate)
	h.secure.TLS = &tls.Config{Certificates: []tls.Certificate{own}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients}
	h.secure.StartTLS()
	return h, h.startMailServers(dir)
}

func (h *outsideHosts) flag() string {
	var addresses []string
	for _, each := range []net.Listener{h.allowed.Listener, h.second.Listener, h.secure.Listener, h.mail, h.trustedMail, h.untrustedMail} {
		addresses = append(addresses, each.Addr().String())
	}
	return "--allowed-hosts=" + strings.Join(addresses, ",")
}

// makeCertificate returns a self-signed pair for 127.0.0.1, in PEM.
func makeCertificate() (certificate, key []byte, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = "outside"
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}

func (h *outsideHosts) record(namespace string, words ...string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.received[namespace] = append(h.received[namespace], strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

// url returns an address of the team's on a server.
func (m team) url(server *httptest.Server, path string) string {
	return server.URL + "/" + m.namespace + "/" + path
}

func (m team) serve(path string, handler http.HandlerFunc) {
	hosts.handlers.HandleFunc("/"+m.namespace+"/"+path, handler)
}

func (m team) serveText(path, text string) {
	m.serve(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
}

// received returns the team's requests and mails so far that begin with prefix.
func (m team) received(prefix string) (lines []string) {
	hosts.mutex.Lock()
	defer hosts.mutex.Unlock()
	for _, line := range hosts.received[m.namespace] {
		if strings.HasPrefix(line, prefix) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (m team) awaitCalls(prefix string, count int) {
	m.t.Helper()
	expect.Eventually(m.t, "calls of "+prefix, func() error {
		if len(m.received(prefix)) < count {
			return fmt.Errorf("there have been only %q", m.received(""))
		}
		return nil
	})
}

// failsWithout waits until a workflow has failed with all the parts, and checks that its status lacks a secret.
func (m team) failsWithout(name, secret string, parts ...string) {
	m.t.Helper()
	m.reaches(name, "workflowFailed", parts...)
	if status := m.field("application/"+name, ".status"); strings.Contains(status, secret) {
		m.t.Errorf("the status of %s has %q: %s", name, secret, status)
	}
}

func callingSteps(steps ...string) string {
	return "components: [], workflow: {steps: [" + strings.Join(steps, ", ") + "]}"
}

func httpStep(name, method, url string, more ...string) string {
	return fmt.Sprintf("{name: %s, type: http-call, properties: {call: {method: %s, url: %q, %s}}}", name, method, url, strings.Join(more, ", "))
}

func TestAWaitingStepRepeatsOnlyItsPolls(t *testing.T) {
	m := newTeam(t, "polls")
	var isDone atomic.Bool
	m.serveText("start", "ticket-7")
	m.serve("jobs/ticket-7", func(w http.ResponseWriter, _ *http.Request) {
		if isDone.Load() {
			fmt.Fprint(w, "done")
		}
	})
	m.apply("shop", callingSteps(m.mailStep("sesame", hosts.mail.Addr()),
		fmt.Sprintf("{name: job, type: start-and-poll, properties: {base: %q}}", hosts.allowed.URL+"/polls")))
	m.awaitCalls("GET jobs/ticket-7", 2)
	if visible := m.field("configmaps,applications", ".items"); strings.Contains(visible, "ticket-7") {
		t.Errorf("a viewer can read a response: %s", visible)
	}
	isDone.Store(true)
	m.reaches("shop", "running")
	expect.Equal(t, "the posts", m.received("POST"), []string{`POST chat {"text":"starting"}`, "POST start"})
	expect.Equal(t, "the mails", m.received("MAIL"), []string{"MAIL TO:<a@example.com> TO:<b@example.com> Released <p>é</p>"})
	expect.Equal(t, "what holds the values", m.field("application/shop", ".status.workflow.contextBackend.kind"), "ConfigMap")
	if records := m.field("configmap/workflow-shop-context", ".data"); strings.Contains(records, "ticket-7") {
		t.Errorf("a response has outlived its step: %s", records)
	}
}

func TestCallsReachOnlyAllowedHosts(t *testing.T) {
	m := newTeam(t, "hosts")
	redirect := func(path string, server *httptest.Server, status int) {
		m.serve(path, http.RedirectHandler(m.url(server, "after-"+path), status).ServeHTTP)
	}
	redirect("away", hosts.refused, http.StatusFound)
	redirect("near", hosts.allowed, http.StatusTemporaryRedirect)
	redirect("other", hosts.second, http.StatusFound)
	redirect("body", hosts.second, http.StatusTemporaryRedirect)
	withPassword := func(url string) string { return strings.Replace(url, "://", "://me:hush@", 1) }
	key := "request: {header: {X-Key: key}, body: text}"
	m.put(strings.Join([]string{
		application("direct", callingSteps(httpStep("a", "POST", withPassword(m.url(hosts.refused, "after-hush"))))),
		application("away", callingSteps(httpStep("a", "GET", m.url(hosts.allowed, "away?hush")))),
		application("mail", callingSteps(m.mailStep("hush", hosts.refused.Listener.Addr()))),
		application("body", callingSteps(httpStep("a", "POST", m.url(hosts.allowed, "body?hush"), key))),
		application("moved", callingSteps(
			httpStep("a", "PUT", withPassword(m.url(hosts.allowed, "near")), key),
			httpStep("b", "POST", withPassword(m.url(hosts.allowed, "other")), key))),
	}, "\n---\n"))
	for _, name := range []string{"direct", "away", "mail"} {
		m.failsWithout(name, "hush", "the host "+hosts.refused.Listener.Addr().String()+" is not allowed", "--allowed-hosts")
	}
	m.failsWithout("body", "hush", "a body is not sent on to another host")
	m.reaches("moved", "running")
	expect.Equal(t, "within the host", m.received("PUT after"), []string{"PUT after-near Basic bWU6aHVzaA== key text"})
	expect.Equal(t, "at other hosts", append(m.received("GET after"), m.received("POST after")...), []string{"GET after-other"})
}

func TestACallFailsByNameAndKeepsItsSecrets(t *testing.T) {
	m := newTeam(t, "failing-calls")
	m.serve("hush", http.NotFound)
	m.serveText("large", strings.Repeat("x", 1<<20+1))
	m.serve("slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	cases := map[string][2]string{
		"status":   {httpStep("a", "GET", m.url(hosts.allowed, "hush")), hosts.allowed.URL + " gave 404"},
		"large":    {httpStep("a", "GET", m.url(hosts.allowed, "large")), "larger than 1 MiB"},
		"slow":     {httpStep("a", "POST", m.url(hosts.allowed, "slow"), "request: {timeout: 1s}"), "so it is not repeated"},
		"limiter":  {httpStep("a", "GET", m.url(hosts.allowed, "hush"), "request: {ratelimiter: {limit: 1}}"), "the parameter ratelimiter"},
		"header":   {httpStep("a", "GET", m.url(hosts.allowed, "hush"), "request: {header: {Host: hush}}"), "may not be set"},
		"password": {m.mailStep("hush", hosts.mail.Addr()), "has refused the password: 535"},
	}
	var manifests []string
	for name, each := range cases {
		manifests = append(manifests, application(name, callingSteps(each[0])))
	}
	m.put(strings.Join(manifests, "\n---\n"))
	for name, each := range cases {
		m.failsWithout(name, "hush", each[1])
	}
	expect.Equal(t, "the posts", m.received("POST"), []string{"POST slow"})
}

func TestACallReadsSecretsWithItsWritersRights(t *testing.T) {
	m := newTeam(t, "call-secrets")
	twice := base64.StdEncoding.EncodeToString(hosts.certificate)
	m.put(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {token: hush, ca.crt: %q, client.crt: %q, client.key: %q}}",
		twice, hosts.certificate, hosts.key))
	header := "request: {headersFromSecret: [{header: X-Key, secret: api, key: token}]}"
	m.apply("own", callingSteps(httpStep("a", "POST", m.url(hosts.secure, "own"), header, "tls_config: {secret: api}")))
	m.apply("untrusted", callingSteps(httpStep("a", "POST", m.url(hosts.secure, "untrusted"))))
	dana := m.as("caller")
	dana.apply("header", callingSteps(httpStep("a", "POST", m.url(hosts.allowed, "header"), header)))
	dana.apply("tls", callingSteps(httpStep("a", "POST", m.url(hosts.secure, "tls"), "tls_config: {secret: api}")))
	m.reaches("own", "running")
	m.reaches("untrusted", "runningWorkflow", "invalid peer certificate")
	m.reaches("header", "runningWorkflow", "caller may not get secrets api")
	m.reaches("tls", "runningWorkflow", "caller may not get secrets api")
	expect.Equal(t, "the calls", m.received(""), []string{"POST own hush"})
	m.kubectl("delete applications --all --wait=false")
}

func TestAMetricHasToHoldForItsDuration(t *testing.T) {
	m := newTeam(t, "metrics")
	m.serve("api/v1/query", func(w http.ResponseWriter, r *http.Request) {
		value := map[string]string{`up{job="a b"}`: "0.99"}[r.FormValue("query")]
		fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [{"value": [1, %q]}]}}`, value)
	})
	for name, condition := range map[string]string{"good": ">=0.95", "bad": "<0.5"} {
		m.apply(name, callingSteps(fmt.Sprintf(`{name: a, type: watch-metric, properties: {query: 'up{job="a b"}',
  metricEndpoint: %q, condition: %q, duration: 1s, failDuration: 1s}}`, m.url(hosts.allowed, ""), condition)))
	}
	m.reaches("good", "running")
	m.reaches("bad", "workflowFailed", "does not hold, and the condition has not for 1s")
	m.awaitCalls("GET api/v1/query", 4)
}

func TestASlowHostHoldsUpNoOtherApplication(t *testing.T) {
	m := newTeam(t, "slow-host")
	m.serve("slow", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	})
	var manifests []string
	for index := range 9 {
		step := httpStep("a", "GET", m.url(hosts.second, "slow"), "request: {timeout: 60s}")
		manifests = append(manifests, application(fmt.Sprint("slow", index), callingSteps(step)))
	}
	m.put(strings.Join(manifests, "\n---\n"))
	m.prints("get applications --output=jsonpath={..message}", "it waits for its turn")
	m.apply("quick", callingSteps(httpStep("a", "POST", m.url(hosts.allowed, "quick"))))
	m.reaches("quick", "running")
	expect.Equal(t, "the calls to the slow host", len(m.received("GET slow")), 8)
}

func TestReferredObjectsComeFromAURL(t *testing.T) {
	m := newTeam(t, "object-urls")
	configMap := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {text: fetched}\n"
	m.serveText("all.yaml", fmt.Sprintf("# Two objects\n---\n"+configMap+"---\n"+configMap, "one", "two"))
	for name, server := range map[string]*httptest.Server{"allowed": hosts.allowed, "refused": hosts.refused} {
		m.apply(name, fmt.Sprintf("components: [{name: all, type: ref-objects, properties: {urls: [%q]}}]", m.url(server, "all.yaml")))
	}
	m.reaches("allowed", "running")
	expect.Equal(t, "the texts", m.field("configmaps one two", ".items[*].data.text"), "fetched fetched")
	m.reaches("refused", "workflowFailed", "--allowed-hosts")
}

func TestOnlyTheCallInFlightIsRepeatedAfterAKill(t *testing.T) {
	m := newTeamAlone(t, "killed-calls")
	paths := []string{"first", "chat", "start", "last"}
	for _, path := range paths {
		// The first call of each gets no answer before the controller dies.
		m.serve(path, func(w http.ResponseWriter, r *http.Request) {
			if len(m.received("POST "+path)) == 1 {
				<-r.Context().Done()
			}
			fmt.Fprint(w, "7")
		})
	}
	m.serveText("jobs/7", "done")
	m.apply("shop", callingSteps(
		httpStep("first", "POST", m.url(hosts.allowed, "first")),
		m.mailStep("sesame", hosts.mail.Addr()),
		fmt.Sprintf("{name: job, type: start-and-poll, properties: {base: %q}}", hosts.allowed.URL+"/killed-calls"),
		httpStep("last", "POST", m.url(hosts.allowed, "last"))))
	for _, path := range paths {
		m.awaitCalls("POST "+path, 1)
		cluster.Controller.Kill()
		expect.NoError(t, cluster.Controller.Start(t.Context()))
	}
	m.reaches("shop", "running")
	for _, path := range paths {
		expect.Equal(t, "the calls of "+path, len(m.received("POST "+path)), 2)
	}
	expect.Equal(t, "the mails", len(m.received("MAIL")), 1)
}
