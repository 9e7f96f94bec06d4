package api

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// readFormat1 reads a fixture that a released server wrote. Never make these anew.
func readFormat1(t *testing.T, name string) []byte {
	file, err := os.Open(filepath.Join("testdata", "format-1", name+".gz"))
	expect.NoError(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	expect.NoError(t, err)
	content, err := io.ReadAll(unpacked)
	expect.NoError(t, err)
	return content
}

// A store is a place for a standalone server's objects.
type store struct {
	t    *testing.T
	dir  string
	etcd *controlplane.Etcd
}

func newStore(t *testing.T, backend string) store {
	s := store{t: t, dir: t.TempDir()}
	if backend == "etcd" {
		s.etcd = fixture.StartEtcd(t, controlplane.EtcdOptions{Release: controlplane.OldEtcd})
	}
	return s
}

func format1Store(t *testing.T, backend string) store {
	s := newStore(t, backend)
	if s.etcd == nil {
		expect.NoError(t, os.Mkdir(filepath.Join(s.dir, "data"), 0o700))
		expect.NoError(t, os.WriteFile(filepath.Join(s.dir, "data", "objects.redb"), readFormat1(t, "objects.redb"), 0o600))
		return s
	}
	var values map[string]string
	expect.NoError(t, json.Unmarshal(readFormat1(t, "etcd.json"), &values))
	for key, value := range values {
		fixture.Etcdctl(t, s.etcd, "put", key, value)
	}
	return s
}

func (s store) etcdFlags() []string {
	if s.etcd == nil {
		return nil
	}
	return s.etcd.Flags()
}

func (s store) serve() *controlplane.Standalone {
	return fixture.StartStandalone(s.t, s.dir, append(s.etcdFlags(), "--no-built-ins")...)
}

func (s store) run(args ...string) (controlplane.Output, error) {
	return controlplane.RunServerCommand(s.t.Context(), s.dir, append(append(args, s.etcdFlags()...), "--data-dir="+filepath.Join(s.dir, "data"))...)
}

func (s store) succeeds(said string, args ...string) controlplane.Output {
	s.t.Helper()
	output, err := s.run(args...)
	expect.NoError(s.t, err)
	contains(s.t, output.Stderr, said)
	return output
}

func (s store) fails(said string, args ...string) {
	s.t.Helper()
	output, err := s.run(args...)
	if err == nil {
		s.t.Errorf("%v succeeded", args)
	}
	contains(s.t, output.Stderr, said)
}

// checkServes requires what the released server answered, by URL, from the fixture of this backend.
func (s store) checkServes(fixture string, sameVersions bool) {
	var lists map[string][]object
	decoder := json.NewDecoder(bytes.NewReader(readFormat1(s.t, fixture+"-served.json")))
	expect.NoError(s.t, decoder.Decode(&lists))
	server := s.serve()
	defer server.Kill()
	admin := newClient(s.t, server.Admin)
	texts := func(items []object) (all []string) {
		for _, item := range items {
			if !sameVersions {
				item = item.with("metadata.resourceVersion", "")
			}
			all = append(all, item.json())
		}
		return all
	}
	for url, want := range lists {
		expect.Equal(s.t, url, texts(admin.fetch(url).expect(200).children("items")), texts(want))
	}
}

func TestFormat1OpensWholeAndMovesToTheOtherBackend(t *testing.T) {
	t.Parallel()
	for from, to := range map[string]string{"embedded": "etcd", "etcd": "embedded"} {
		t.Run(from, func(t *testing.T) {
			source, target := format1Store(t, from), newStore(t, to)
			source.checkServes(from, from == "embedded")
			file := filepath.Join(t.TempDir(), "backup")
			source.succeeds("exported", "export", file)
			source.fails("exists", "export", file)
			target.fails("nothing has been stored there", "export", "-")
			target.succeeds("replaced 0; 0 were there already", "import", file)
			target.checkServes(from, false)
			target.succeeds("created 0 objects and replaced 0", "import", file)
		})
	}
}

func TestABackupOfTheFirstVersionIsImported(t *testing.T) {
	t.Parallel()
	target, file := newStore(t, "embedded"), filepath.Join(t.TempDir(), "backup")
	whole := readFormat1(t, "backup.jsonl")
	expect.NoError(t, os.WriteFile(file, whole[:bytes.LastIndex(whole, []byte(`{"key"`))], 0o600))
	target.fails("without its trailer", "import", file)
	expect.NoError(t, os.Mkdir(filepath.Join(target.dir, "data"), 0o700))
	target.fails("nothing has been stored there", "export", "-")
	left, err := os.ReadDir(filepath.Join(target.dir, "data"))
	expect.NoError(t, err)
	expect.Equal(t, "files after two refusals", len(left), 0)

	expect.NoError(t, os.WriteFile(file, whole, 0o600))
	server := target.serve()
	target.fails("in use by another process", "import", file)
	server.Kill()
	// The server has made namespaces of its own.
	target.fails("nothing was imported: 2 stored objects differ", "import", file)
	target.succeeds("replaced 2; 0 were there already", "import", "--overwrite", file)
	target.checkServes("embedded", false)
}

func TestAnExportUnderLoadIsOfOneMoment(t *testing.T) {
	t.Parallel()
	source := newStore(t, "etcd")
	c := newClient(t, source.serve().Admin).defineWidget().collection(components, "default")
	// More than the first page of a scan.
	for index := range 80 {
		c.add(fmt.Sprint("between-", index))
	}
	writers := startLoad(t, churn(c))
	writers.advance(20)
	lines := strings.Split(strings.TrimSpace(source.succeeds("exported", "export", "-").Stdout), "\n")
	writers.stop()

	var header struct{ Revision int64 }
	expect.NoError(t, json.Unmarshal([]byte(lines[0]), &header))
	var exported, listed []string
	for _, line := range lines {
		if entry, _ := decodeObject([]byte(line)); strings.Contains(entry.text("key"), "/components/") {
			exported = append(exported, entry.child("object").with("metadata.resourceVersion", "").json())
		}
	}
	for _, item := range c.list("resourceVersionMatch=Exact", fmt.Sprint("resourceVersion=", header.Revision)).expect(200).children("items") {
		listed = append(listed, item.with("metadata.resourceVersion", "").json())
	}
	expect.Equal(t, "objects", exported, listed)
}

func TestAnEtcdThatRequiresTLSDrawsAHint(t *testing.T) {
	t.Parallel()
	etcd := fixture.StartEtcd(t, controlplane.EtcdOptions{Release: controlplane.CurrentEtcd, MutualTLS: true})
	plain := strings.Replace(etcd.Endpoints[0], "https://", "http://", 1)
	output, err := controlplane.RunServerCommand(t.Context(), t.TempDir(), "export", "--etcd-servers="+plain, "-")
	expect.Equal(t, "whether the export failed", err != nil, true)
	contains(t, output.Stderr, "if this etcd requires TLS, use https://")
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	newer, file := newStore(t, "etcd"), filepath.Join(t.TempDir(), "backup")
	expect.NoError(t, os.WriteFile(file, readFormat1(t, "backup.jsonl"), 0o600))
	fixture.Etcdctl(t, newer.etcd, "put", "/oam/_format", "2")
	for _, command := range [][]string{{"serve", "--standalone", "--secure-port=0"}, {"export", "-"}, {"import", file}} {
		newer.fails("the stored data has format 2", command...)
	}
	expect.Equal(t, "keys", strings.Fields(fixture.Etcdctl(t, newer.etcd, "get", "--prefix", "--keys-only", "/oam/")), []string{"/oam/_format"})
}

func TestAnUndecodableValueIsReportedAndCanBeRemoved(t *testing.T) {
	t.Parallel()
	const unsafely = "?ignoreStoreReadErrorWithClusterBreakingPotential=true"
	cluster := sharedCluster(t)
	admin := newClient(t, cluster.Admin)
	prefix := "/" + uniqueName("damaged")
	server, direct := startServer(t, append(cluster.Etcd.Flags(), "--etcd-prefix="+prefix)...)
	c := direct.collection(components, admin.newNamespace())
	c.add("sound")
	fixture.Etcdctl(t, cluster.Etcd, "put", prefix+"/core.oam.dev/components/"+c.namespace+"/damaged", "{")
	expect.Eventually(t, "the damage", func() error { return c.get("damaged").is(500) })
	contains(t, direct.fetch("/metrics").expectText(200), `oam_storage_undecodable_values{group="core.oam.dev",resource="components"} 1`)
	expect.Equal(t, "listed", c.list().expect(200).names(), []string{"sound"})
	c.delete("damaged").expect(500)

	_, err := cluster.Kubectl.Run(t.Context(), "", "create", "rolebinding", "developer", "--clusterrole=oam:developer", "--user=dev", "--namespace="+c.namespace)
	expect.NoError(t, err)
	developer := newClient(t, controlplane.WithCertificate(server.Direct, cluster.ClientCA.IssueClient("dev"))).collection(components, c.namespace)
	expect.Eventually(t, "the binding", func() error { return developer.delete("absent").is(404) })
	contains(t, developer.delete("damaged"+unsafely).refused(403, "Forbidden").text("message"), "unsafe-delete-ignore-read-errors")

	c.delete("damaged" + unsafely + "&dryRun=All").expect(200)
	c.get("damaged").expect(500)
	c.delete("damaged" + unsafely).expect(200)
	c.get("damaged").expect(404)

	// To an object that can be read, the option means nothing.
	c.merge("sound", `{"metadata":{"finalizers":["example.com/hold"]}}`).expect(200)
	developer.delete("sound" + unsafely).expect(200)
	c.get("sound").expect(200)
}
