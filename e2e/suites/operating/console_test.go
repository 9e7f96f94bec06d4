package operating

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const password = "hunter2"

// A visitor sends requests to a console.
type visitor struct {
	t *testing.T
	client.Client
}

func (v visitor) with(header, value string) visitor {
	return visitor{v.t, v.WithHeader(header, value)}
}

// gets sends a request such as "GET /session", and requires its code, some parts of its body, and no password in it.
func (v visitor) gets(code int, request, body string, parts ...string) client.Reply {
	v.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	reply, err := v.Do(v.t.Context(), client.Request{Method: method, Path: path, ContentType: client.JSON, Body: body})
	expect.NoError(v.t, err)
	text := string(reply.Body)
	if err := missing(text, parts); reply.Code != code || err != nil {
		v.t.Errorf("%s: want %d with %q, got %d: %s", request, code, parts, reply.Code, text)
	}
	if strings.Contains(text, password) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(password))) {
		v.t.Errorf("%s reveals the password: %s", request, text)
	}
	return reply
}

// putPassword has kubectl copy the password into an annotation too.
func (a app) putPassword() {
	a.apply(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %s}}`, password)
}

func pagesFlag(t *testing.T) string {
	folder := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(folder, "index.html"), []byte("<title>Console</title>"), 0o600))
	return "--pages=" + folder
}

func openLocalConsole(t *testing.T) (stranger, owner visitor) {
	console, link, err := cluster.StartConsole(t.Context(), pagesFlag(t))
	expect.NoError(t, err)
	fixture.KillAfterTest(t, console)
	host, token, _ := strings.Cut(link, "/#token=")
	stranger = visitor{t, client.Anonymous(host)}
	return stranger, stranger.with("Authorization", "Bearer "+token)
}

// hostRewriter names another host in each request, which still goes to the console's own address.
type hostRewriter string

func (h hostRewriter) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Host = string(h)
	return http.DefaultTransport.RoundTrip(request)
}

func TestALocalConsoleServesOnlyItsOwnerAndRevealsNoSecret(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putPassword()
	stranger, owner := openLocalConsole(t)

	page := stranger.gets(200, "GET /", "", "<title>")
	a.contains(page.Header.Get("Content-Security-Policy"), "default-src 'self'", "frame-ancestors 'none'")
	stranger.gets(401, "GET /session", "")
	stranger.with("Authorization", "Bearer guess").gets(401, "GET /cluster/apis", "")
	owner.gets(200, "GET /session", "", `"mode":"local"`, `"hasCluster":true`)
	owner.with("Origin", "http://example.com").gets(403, "GET /session", "")
	visitor{t, owner.WithTransport(hostRewriter("example.com"))}.gets(403, "GET /session", "")

	core := "/cluster/api/v1/namespaces/" + a.namespace
	owner.gets(200, "GET "+core+"/secrets", "", `"name":"db"`)
	owner.gets(200, "GET "+core+"/secrets/db", "", `"name":"db"`)
	owner.gets(403, "GET "+core+"/secrets?watch=true", "")
	owner.gets(403, "DELETE "+core+"/secrets/db", "")
	owner.gets(403, "GET "+core+"/pods/web/exec", "")
	owner.gets(400, "GET "+core+"/pods/../secrets/db", "")
	owner.gets(400, "GET "+core+"%2Fsecrets%2Fdb", "")
	owner.gets(403, "POST /watch", fmt.Sprintf(`{"paths": ["%s/secrets"]}`, core[1:]))

	plan := "POST /plan?namespace=" + a.namespace
	owner.gets(400, plan, `{"objects": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}}]}`)
	owner.gets(413, plan, strings.Repeat(" ", 5<<20))
	// A diff of an object that is to be adopted would show the live one.
	a.kubectl("create configmap settings --from-literal=password=%s", password)
	a.apply(`{apiVersion: core.oam.dev/v1alpha2, kind: WorkloadDefinition, metadata: {name: configmaps}, spec: {definitionRef: {name: configmaps}}}`)
	a.putComponent("settings", `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {password: other}}`)
	adopting := `{"apiVersion": "core.oam.dev/v1alpha2", "kind": "ApplicationConfiguration",
		"metadata": {"name": "shop", "annotations": {"oam.dev/adopt": "true"}}, "spec": {"components": [{"componentName": "settings"}]}}`
	owner.gets(200, plan, `{"objects": [`+adopting+`]}`, "yet to be adopted")

	// The console replaces an object, so a label that the manifest lacks goes.
	a.kubectl("label component settings team=shop")
	unlabelled := `{"apiVersion": "core.oam.dev/v1alpha2", "kind": "Component", "metadata": {"name": "settings"},
		"spec": {"workload": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}}}`
	owner.gets(200, plan, `{"objects": [`+unlabelled+`]}`, "-    team: shop")
	owner.gets(200, "POST /schema", `{"kind": "TraitDefinition", "spec": {"schematic": {"cue": {"template": "parameter: zone: string"}}}}`, "zone")
	owner.gets(400, "POST /schema", `{"kind": "Secret"}`)
}

func TestAConsoleWatchesComparesAndForecastsADeletion(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	_, owner := openLocalConsole(t)
	collection := "cluster/apis/core.oam.dev/v1alpha2/namespaces/" + a.namespace
	paths := fmt.Sprintf(`{"paths": ["%s/applicationconfigurations", "%[1]s/components"]}`, collection)
	watch, err := owner.WithTimeout(controlplane.Patience).Open(t.Context(), client.Request{Method: "POST", Path: "/watch", Body: paths})
	expect.NoError(t, err)
	defer watch.Body.Close()
	a.putServer("web", "1")
	event, err := bufio.NewReader(watch.Body).ReadString('\n')
	expect.NoError(t, err)
	a.contains(event, `{"source":1,`, `"ADDED"`, "app:1")

	a.putComponent("data", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	a.configure(`{componentName: web}, {componentName: data}`)
	a.awaitReady(1)
	a.putServer("web", "2")
	a.awaitReady(2)

	shop := "/commands/" + a.namespace + "/applicationconfiguration/shop/"
	owner.gets(200, "GET "+shop+"release?number=1", "", `"kind":"ApplicationConfiguration"`, "app:1")
	owner.gets(404, "GET "+shop+"release?number=3", "")
	deleted, retained, _ := strings.Cut(string(owner.gets(200, "GET "+shop+"removal", "").Body), `"retained"`)
	a.contains(deleted, `"kind":"Deployment","name":"web"`)
	a.contains(retained, `"kind":"PersistentVolumeClaim","name":"data"`)
	owner.gets(409, "POST "+shop+"resume", "{}", "not suspended")
	owner.gets(409, "POST "+shop+"resume", `{"resourceVersion":"1"}`, "has changed meanwhile")
	owner.gets(400, "POST "+shop+"rollback?dryRun=All", "{}")
	owner.gets(200, "POST "+shop+"rollback", "{}", "rolled back to release 1")
}

func TestASharedConsoleHasOnlyItsUsersRights(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putPassword()
	a.putServer("web", "1")
	a.configure(`{componentName: web}`)
	a.awaitReady(1)

	folder := t.TempDir()
	authority := controlplane.NewAuthority("company")
	issued := authority.IssueServer("console.example.com")
	expect.NoError(t, os.WriteFile(filepath.Join(folder, "tls.crt"), issued.Cert, 0o600))
	expect.NoError(t, os.WriteFile(filepath.Join(folder, "tls.key"), issued.Key, 0o600))
	program, err := controlplane.ServerPath()
	expect.NoError(t, err)
	port, err := controlplane.FreePort()
	expect.NoError(t, err)
	host := "https://" + controlplane.Loopback(port)
	// The administrator's certificate in this kubeconfig must stay unused.
	console := cluster.Program(program, []string{
		"console", "--shared", "--bind-address=127.0.0.1", fmt.Sprint("--port=", port), "--kubeconfig=" + cluster.Kubectl.Kubeconfig,
		"--tls-cert-file=" + folder + "/tls.crt", "--tls-private-key-file=" + folder + "/tls.key", pagesFlag(t),
	}, host, "/healthz")
	fixture.KillAfterTest(t, console)
	expect.NoError(t, console.Start(t.Context()))
	anonymous, err := client.New(&rest.Config{Host: host, TLSClientConfig: rest.TLSClientConfig{CAData: authority.Cert, ServerName: "console.example.com"}})
	expect.NoError(t, err)
	stranger := visitor{t, anonymous}

	var tokens []string
	logIn := func(name, role string) visitor {
		a.kubectl("create serviceaccount %s", name)
		a.kubectl("create rolebinding %s --clusterrole=%s --serviceaccount=%s:%[1]s", name, role, a.namespace)
		token := strings.TrimSpace(a.kubectl("create token %s", name))
		tokens = append(tokens, token)
		user := stranger.with("Authorization", "Bearer "+token)
		expect.Eventually(t, "the role", func() error {
			_, err := user.Fetch(t.Context(), "/commands/"+a.namespace+"/applicationconfiguration/shop/status")
			return err
		})
		return user
	}
	editor, viewer := logIn("editor", "edit"), logIn("viewer", "view")

	stranger.gets(200, "GET /", "", "<title>")
	stranger.gets(401, "GET /cluster/apis", "")
	stranger.with("Authorization", "Bearer guess").gets(401, "POST /packages?namespace=default", "")
	editor.gets(200, "GET /session", "", `"mode":"shared"`, a.namespace+":editor")
	viewer.gets(200, "GET /session", "", a.namespace+":viewer")
	editor.with("Sec-Fetch-Site", "cross-site").gets(403, "GET /session", "")

	secrets := "GET /cluster/api/v1/namespaces/" + a.namespace + "/secrets"
	editor.gets(200, secrets, "", `"name":"db"`)
	viewer.gets(403, secrets, "", ":viewer")
	// The cluster would refuse this request if the header reached it.
	editor.with("Impersonate-User", "someone").gets(200, secrets, "")

	// The editor may not read the platform's definitions, so the server renders for this plan.
	plan := "POST /plan?namespace=" + a.namespace
	renamed := `{"objects": [{"apiVersion": "core.oam.dev/v1alpha2", "kind": "ApplicationConfiguration", "metadata": {"name": "shop"},
		"spec": {"components": [{"componentName": "web", "instanceName": "front"}]}}]}`
	editor.gets(200, plan, renamed, `"complete": true`, `"action": "delete"`, `"name": "front"`)
	a.kubectl("create role writer --verb=update --resource=applicationconfigurations.core.oam.dev")
	a.kubectl("create rolebinding writes --role=writer --serviceaccount=%s:writer", a.namespace)
	logIn("writer", "view").gets(200, plan, renamed, `"valid": true`, `"complete": false`, "the server gives no preview")
	preview := "PUT /cluster/apis/core.oam.dev/v1alpha2/namespaces/" + a.namespace + "/applicationconfigurations/shop/preview"
	for object, refusal := range map[string]string{
		`"kind": "Component", "metadata": {"name": "web", "namespace": "oam-system"}`: "another namespace",
		`"kind": "Component", "metadata": {"name": "web"}, "spec": {"workload": 1}`:   "spec.workload",
		`"kind": "TraitDefinition", "metadata": {"name": "own"}`:                      "takes no TraitDefinition",
	} {
		editor.gets(400, preview, `{"objects": [{"apiVersion": "core.oam.dev/v1alpha2", `+object+`}]}`, refusal)
	}
	editor.gets(200, preview, `{"objects": [
		{"apiVersion": "core.oam.dev/v1alpha2", "kind": "Component", "metadata": {"name": "web"},
			"spec": {"workload": {"apiVersion": "v1", "kind": "ConfigMap", "data": {"text": "next"}}}},
		{"apiVersion": "core.oam.dev/v1alpha2", "kind": "ApplicationConfiguration", "metadata": {"name": "shop"},
			"spec": {"components": [{"revisionName": "web-v2"}]}}]}`, `"text":"next"`)

	suspend := "POST /commands/" + a.namespace + "/applicationconfiguration/shop/suspend"
	viewer.gets(403, suspend, "{}", ":viewer")
	editor.gets(200, suspend, "{}", "shop suspended")
	editor.gets(403, "POST /commands/"+a.namespace+"/serviceinstance/db/rollback", "{}", "does not read")

	// A token lasts ten minutes at least, but ends with its account.
	a.kubectl("delete serviceaccount editor")
	expect.Eventually(t, "the end of the token", func() error {
		reply, err := editor.Do(t.Context(), client.Request{Method: "POST", Path: "/schema", Body: "{}"})
		if err == nil && reply.Code != http.StatusUnauthorized {
			err = fmt.Errorf("the answer is %d", reply.Code)
		}
		return err
	})
	viewer.gets(200, "GET /session", "")

	log, err := os.ReadFile(console.LogPath())
	expect.NoError(t, err)
	a.contains(string(log), a.namespace+":editor", "shop/suspend")
	for _, token := range tokens {
		expect.Equal(t, "whether the log has a token", strings.Contains(string(log), token), false)
	}
}
