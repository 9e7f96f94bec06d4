package applications

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

const (
	chartSettings = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {text: "{{ .Chart.Version }} {{ .Values.a }} {{ .Values.b }}"}
`
	chartPassword = `apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {password: {{ randAlphaNum 20 | quote }}}
`
)

// chartArchive returns the chart `store` with these templates, as a tgz file.
func chartArchive(t *testing.T, version string, templates ...string) string {
	var buffer bytes.Buffer
	compressed := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(compressed)
	for name, text := range map[string]string{
		"Chart.yaml":         "{apiVersion: v2, name: store, version: " + version + "}",
		"values.yaml":        "{a: none, b: none}",
		"templates/all.yaml": strings.Join(templates, "---\n"),
	} {
		expect.NoError(t, archive.WriteHeader(&tar.Header{Name: "store/" + name, Mode: 0o600, Size: int64(len(text))}))
		_, err := archive.Write([]byte(text))
		expect.NoError(t, err)
	}
	expect.NoError(t, archive.Close())
	expect.NoError(t, compressed.Close())
	return buffer.String()
}

func (m team) publishStore(templates ...string) {
	m.t.Helper()
	path := filepath.Join(m.t.TempDir(), "store.tgz")
	expect.NoError(m.t, os.WriteFile(path, []byte(chartArchive(m.t, "1.0.0", templates...)), 0o600))
	_, err := m.run("package publish " + path)
	expect.NoError(m.t, err)
}

func helmChart(name, properties string) string {
	return fmt.Sprintf("components: [{name: %s, type: helmchart, properties: {%s}}]", name, properties)
}

func TestAPublishedChartIsRepairedAndKeepsItsPassword(t *testing.T) {
	m := newTeam(t, "published-chart")
	m.publishStore(chartSettings, chartPassword)
	m.apply("shop", helmChart("db", "chart: {source: store}, values: {a: one}"))
	m.reaches("shop", "running")
	password := m.field("secret/db", ".data.password")
	m.kubectl("delete configmap db")
	m.becomes("configmap/db", ".data.text", "1.0.0 one none")

	m.apply("shop", helmChart("db", "chart: {source: store, version: 1.0.0}, values: {a: two}"))
	m.reaches("shop", "running")
	m.becomes("configmap/db", ".data.text", "1.0.0 two none")
	expect.Equal(t, "the password", m.field("secret/db", ".data.password"), password)
	plain, err := base64.StdEncoding.DecodeString(password)
	expect.NoError(t, err)
	records := m.field("resourcetrackers --selector=app.oam.dev/namespace="+m.namespace, ".items") + m.field("applications,applicationrevisions,configmaps", ".items")
	expect.Equal(t, "the password is recorded", strings.Contains(records, password) || strings.Contains(records, string(plain)), false)

	m.remove("shop")
	expect.Equal(t, "the ConfigMap and the Secret exist", []bool{m.exists("configmap/db"), m.exists("secret/db")}, []bool{false, true})
}

// valuesHash returns what KubeVela's controller expects after a revision's name.
func valuesHash(sources ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(sources, "\n"))))[:32]
}

func TestAChartComesFromAnAllowedRepository(t *testing.T) {
	m := newTeam(t, "chart-repository")
	m.serveText("index.yaml", fmt.Sprintf(`apiVersion: v1
entries:
  store:
  - {version: 2.0.0, urls: [%q]}
  - {version: 1.1.0, urls: [files/store.tgz]}
  - {version: 1.0.0, urls: [files/old.tgz]}
`, m.url(hosts.refused, "refused.tgz")))
	m.serveText("files/store.tgz", chartArchive(t, "1.1.0", chartSettings))
	m.put(`{apiVersion: v1, kind: Secret, metadata: {name: given}, stringData: {username: me, password: hush, values.yaml: "{a: low, b: low}"}}`)
	chart := fmt.Sprintf("chart: {source: store, repoURL: %q, auth: {secretRef: {name: given}}, version: %%s}", m.url(hosts.allowed, ""))
	m.apply("shop", helmChart("db", fmt.Sprintf(chart, "1.x")+
		", values: {b: high}, valuesFrom: [{kind: Secret, name: given}, {kind: ConfigMap, name: absent, optional: true}]"))
	m.apply("latest", helmChart("latest", fmt.Sprintf(chart, "latest")))
	m.reaches("shop", "running")
	expect.Equal(t, "the text", m.field("configmap/db", ".data.text"), "1.1.0 low high")
	expect.Equal(t, "the release that Helm would adopt it into", m.field("configmap/db", `.metadata.annotations.meta\.helm\.sh/release-name`), "db")
	expect.Equal(t, "the run with a Secret's values", m.field("application/shop", ".status.workflow.appRevision"), "shop-v1")
	m.failsWithout("latest", "hush", "--allowed-hosts")

	_, err := m.run("hand-back")
	expect.NoError(t, err)
	expect.Equal(t, "the run for KubeVela", m.field("application/shop", ".status.workflow.appRevision"), "shop-v1-vf-"+valuesHash(
		"ConfigMap:chart-repository/absent/values.yaml=<missing>",
		fmt.Sprintf("Secret:chart-repository/given/values.yaml=%x", sha256.Sum256([]byte(`{"a":"low","b":"low"}`)))))
	_, err = m.run("hand-back --undo")
	expect.NoError(t, err)
	expect.Equal(t, "the run without the hash", m.field("application/shop", ".status.workflow.appRevision"), "shop-v1")
	expect.Equal(t, "the downloads", append(m.received("GET files"), m.received("GET refused")...), []string{"GET files/store.tgz Basic bWU6aHVzaA=="})
}

func TestWhatAChartCannotHaveFailsByName(t *testing.T) {
	m := newTeam(t, "chart-failures")
	m.put(`{apiVersion: v1, kind: Secret, metadata: {name: given}, stringData: {values.yaml: "a: hush"}}`)
	hook := strings.Replace(chartSettings, "metadata: {", "metadata: {annotations: {helm.sh/hook: pre-install}, ", 1)
	cases := map[string][3]string{
		"option": {chartSettings, "options: {atomic: true}", "options.atomic"},
		"hook":   {hook, "", "ConfigMap hook is a hook"},
		"open":   {strings.Replace(chartSettings, ".Values.a", "randAlphaNum 20", 1), "", "generated value into the ConfigMap open"},
		"quoted": {"{{ fail .Values.a }}", "valuesFrom: [{kind: Secret, name: given}]", "the reason is withheld"},
	}
	for name, each := range cases {
		m.serveText(name, chartArchive(t, "1.0.0", each[0]))
		m.apply(name, helmChart(name, fmt.Sprintf("chart: {source: %q}, %s", m.url(hosts.allowed, name), each[1])))
	}
	for name, each := range cases {
		m.failsWithout(name, "hush", each[2])
	}
}

func TestAChartsPublisherGainsNoRights(t *testing.T) {
	m := newTeam(t, "chart-rights")
	m.kubectl("create role packages --verb=* --resource=servicepackages.packages.oam.dev,servicepackages.packages.oam.dev/archive")
	m.kubectl("create rolebinding packages --role=packages --user=publisher")
	m.as("publisher").publishStore("{apiVersion: v1, kind: ServiceAccount, metadata: {name: extra, namespace: default}}\n")
	m.apply("shop", helmChart("db", "chart: {source: store}"))
	m.reaches("shop", "runningWorkflow", "publisher may not get serviceaccounts extra in the namespace default")
	m.remove("shop")
}
