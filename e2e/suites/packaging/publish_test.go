package packaging

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// A publisher writes packages to one namespace.
type publisher struct {
	workspace
	namespace string
	kubectl   controlplane.Kubectl
	client    client.Client
}

func publisherTo(w workspace, namespace string, kubectl controlplane.Kubectl, config *rest.Config) publisher {
	shared, err := client.New(config)
	expect.NoError(w.t, err)
	return publisher{w, namespace, kubectl, shared}
}

func newPublisher(t *testing.T, namespace string) publisher {
	p := publisherTo(newWorkspace(t), namespace, judge.Cluster.Kubectl, judge.Cluster.Admin)
	if namespace != "oam-system" {
		p.run("create namespace " + namespace)
	}
	return p
}

func (p publisher) run(command string) string {
	p.t.Helper()
	output, err := p.kubectl.Run(p.t.Context(), "", append(strings.Fields(command), "--namespace="+p.namespace)...)
	expect.NoError(p.t, err)
	return output.Stdout
}

// prints waits until kubectl's output has all the parts. Runs of white space count as one space.
func (p publisher) prints(command string, parts ...string) {
	p.t.Helper()
	expect.Eventually(p.t, "kubectl "+command, func() error {
		output, err := p.kubectl.Run(p.t.Context(), "", append(strings.Fields(command), "--namespace="+p.namespace)...)
		flat := strings.Join(strings.Fields(output.Stdout), " ")
		for _, part := range parts {
			if err == nil && !strings.Contains(flat, part) {
				err = fmt.Errorf("%q is not in:\n%s", part, output.Stdout)
			}
		}
		return err
	})
}

func (p publisher) publish(args string, wantCode int, want ...string) {
	p.t.Helper()
	p.want(fmt.Sprintf("publish %s -n %s --kubeconfig %s", args, p.namespace, p.kubectl.Kubeconfig), wantCode, want...)
}

// pack writes the chart greeter in a version, with a category, and returns the archive.
func (p publisher) pack(version, category string) string {
	p.t.Helper()
	chart := "apiVersion: v2\nname: greeter\nversion: %s\ndescription: Greets in %s\nannotations: {categories: %s}\n"
	p.write("greeter/Chart.yaml", fmt.Sprintf(chart, version, version, category))
	p.want("convert -i greeter", 0, "0 errors, 0 warnings")
	return p.read("greeter-" + version + ".zip")
}

// addNoise makes the chart's archive larger by about this many bytes.
func (p publisher) addNoise(bytes int) {
	noise := make([]byte, bytes)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	expect.NoError(p.t, err)
	p.write("greeter/files/noise.bin", string(noise))
}

func (p publisher) collection() string {
	return "/apis/packages.oam.dev/v1alpha1/namespaces/" + p.namespace + "/servicepackages"
}

func (p publisher) send(request client.Request, wantCode int, want string) client.Reply {
	p.t.Helper()
	reply, err := p.client.Do(p.t.Context(), request)
	expect.NoError(p.t, err)
	if reply.Code != wantCode || !strings.Contains(string(reply.Body), want) {
		p.t.Errorf("%s %s: %.2000s\nwant %d with %q", request.Method, request.Path, reply, wantCode, want)
	}
	return reply
}

// upload returns the body of the reply, which is the object to create.
func (p publisher) upload(name, archive string, wantCode int, want string) string {
	p.t.Helper()
	request := client.Request{Method: http.MethodPut, Path: p.collection() + "/" + name + "/archive", Body: archive}
	return string(p.send(request, wantCode, want).Body)
}

func (p publisher) createRequest(object string) client.Request {
	return client.Request{Method: http.MethodPost, Path: p.collection(), ContentType: client.JSON, Body: object}
}

func (p publisher) create(object string, wantCode int, want string) {
	p.t.Helper()
	p.send(p.createRequest(object), wantCode, want)
}

func (p publisher) hasArchive(name, want string) {
	p.t.Helper()
	var archive struct{ Data []byte }
	body, err := p.client.Fetch(p.t.Context(), p.collection()+"/"+name+"/archive")
	expect.NoError(p.t, err)
	expect.NoError(p.t, json.Unmarshal(body, &archive))
	expect.Equal(p.t, "the archive is the published one", string(archive.Data) == want, true)
}

func TestTheCatalogShowsTheLatestPublicVersion(t *testing.T) {
	p := newPublisher(t, "oam-system")
	p.publish("greeter --dry-run", 0, "servicepackage.packages.oam.dev/greeter-1.0.0 can be published in oam-system")
	expect.Equal(t, "the packages after a dry run", p.run("get servicepackages --output=name"), "")
	p.publish("greeter", 0, "greeter-1.0.0 published in oam-system")
	p.publish("greeter", 0, "greeter-1.0.0 unchanged")
	p.prints("get servicepackages", "NAME PACKAGE VERSION TYPE APP-VERSION", "greeter-1.0.0 greeter 1.0.0 chart 1.27 A web server")
	p.prints("explain servicepackage.spec.digest", "The digest of the archive")
	p.prints("explain service-greeter.spec", "greeting <string> What the page says.", "replicas <integer>")
	expect.Equal(t, "the uses", p.run("get service-greeter --all-namespaces"), "")

	for _, version := range []string{"1.10.0", "1.9.0", "2.0.0-RC.1"} {
		p.pack(version, "Web")
		p.publish("greeter-"+version+".zip", 0, strings.ToLower(version)+" published")
	}
	p.prints("get capability service-greeter --output=wide", "ServicePackage 0 Greets in 1.10.0 oam-system greeter-1.10.0")
	p.prints("explain service-greeter", "Greets in 1.10.0")
	p.run("delete servicepackage greeter-1.10.0")
	p.prints("explain service-greeter", "Greets in 1.9.0")

	private := publisherTo(p.workspace, "default", p.kubectl, judge.Cluster.Admin)
	p.want("convert -i mail-bundle", 0, "warning", "warning", "warning", "warning", "wrote", "Relay")
	private.publish("mail-1.1.0.zip", 0, "warning: spec.samples[0]", "mail-1.1.0 published in default")
	expect.Equal(t, "a private package is listed", strings.Contains(p.run("get capabilities"), "service-mail"), false)
	p.publish("mail-1.1.0.zip", 0, "warning", "published")
	p.prints("explain service-mail.spec", "replicas <integer>")
}

func TestAPublishedVersionNeverChanges(t *testing.T) {
	p := newPublisher(t, "versions")
	first := p.pack("1.0.0", "Web")
	p.publish("greeter-1.0.0.zip", 0, "published")
	p.replace("greeter/values.yaml", "Hello", "Hi")
	p.pack("1.0.0", "Web")
	p.publish("greeter-1.0.0.zip", 1, "spec.version: Forbidden: version 1.0.0 is already published")
	p.hasArchive("greeter-1.0.0", first)

	patch := client.Request{Method: http.MethodPatch, Path: p.collection() + "/greeter-1.0.0", ContentType: client.MergePatch}
	patch.Body = `{"spec":{"description":null}}`
	p.send(patch, 422, "spec.description: Forbidden: a published version never changes")
	p.run("label servicepackage greeter-1.0.0 tier=gold")
	p.run("annotate servicepackage greeter-1.0.0 note=kept")

	p.pack("1.1.0", "Database")
	p.publish("greeter-1.1.0.zip", 1, `the categories may not change between versions, and version 1.0.0 has "Web"`)
}

func TestAVersionKeepsATagOfTheOneThatItReplaces(t *testing.T) {
	p := newPublisher(t, "tags")
	write := func(version, lifecycle, tags string) {
		p.write("db/metadata.yaml", "name: db\nversion: "+version+"\n")
		p.write("db/lifecycle.yaml", lifecycle)
		p.write("db/raw/Chart.yaml", "apiVersion: v2\nname: db\nversion: "+version+"\n")
		p.write("db/raw/values.yaml", "tag: a\n")
		p.write("db/manifests/db_crd.yaml", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dbs.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Db, plural: dbs},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
		p.write("db/manifests/db_csd.yaml", `{apiVersion: osc.io/v1beta1, kind: CustomServiceDefinition, metadata: {name: db},
  spec: {CRDRef: {metadata: {name: dbs.example.com}}, role: serviceEntity, versionDefinition: {mode: tag, path: spec.tag, tags: `+tags+`}}}`)
	}
	write("1.0.0", "", "[a]")
	p.publish("db", 0, "published")
	write("2.0.0", "upgrade: {replaces: 1.0.0}", "[b]")
	p.publish("db", 1, "warning", "spec.versionDefinition: Forbidden: version 2.0.0 replaces 1.0.0")
	write("2.0.0", "upgrade: {replaces: 1.0.0}", "[a, b]")
	p.publish("db", 0, "published")
}

func TestTheServerChecksWhatAClientSends(t *testing.T) {
	p := newPublisher(t, "checks")
	archive := p.pack("1.0.0", "Web")
	p.upload("greeter-1.0.0", "not an archive", 422, "neither a zip nor a tgz")
	p.upload("greeter-1.0.0", archive[:len(archive)/2], 422, "archive: Forbidden")
	p.upload("greeter-1.0.0", strings.Repeat("x", 4<<20+1), 413, "limit is 4194304")
	p.upload("other-1.0.0", archive, 422, `must be \"greeter-1.0.0\"`)
	publisherTo(p.workspace, "missing", p.kubectl, judge.Cluster.Admin).upload("greeter-1.0.0", archive, 404, "namespaces")

	dryRun := client.Request{Method: http.MethodPut, Path: p.collection() + "/greeter-1.0.0/archive?dryRun=All", Body: archive}
	p.create(string(p.send(dryRun, 200, "").Body), 422, "no archive with this digest has been uploaded")

	object := p.upload("greeter-1.0.0", archive, 200, `"kind":"ServicePackage"`)
	p.create(strings.Replace(object, `["Web"]`, `["Other"]`, 1), 422, "spec.categories: Forbidden: differs from what the archive holds")
	p.create(strings.Replace(object, `"greeter-1.0.0"`, `"another"`, 1), 422, "metadata.name")
	// An archive belongs to the namespace that it was uploaded to, even if its digest is known elsewhere.
	elsewhere := publisherTo(p.workspace, "kube-public", p.kubectl, judge.Cluster.Admin)
	elsewhere.create(strings.Replace(object, `"checks"`, `"kube-public"`, 1), 422, "no archive with this digest")
	p.create(object, 201, "")
	p.create(object, 409, "already exists")
}

func TestOnlyOneOfSeveralConflictingVersionsIsStored(t *testing.T) {
	p := newPublisher(t, "race")
	var objects []string
	for index := range 6 {
		version := fmt.Sprintf("1.%d.0", index)
		objects = append(objects, p.upload("greeter-"+version, p.pack(version, fmt.Sprint("Category", index)), 200, ""))
	}
	var creates sync.WaitGroup
	for _, object := range objects {
		creates.Go(func() {
			if reply, err := p.client.Do(t.Context(), p.createRequest(object)); err != nil || reply.Code >= 500 {
				t.Errorf("a create failed: %v, %s", err, reply)
			}
		})
	}
	creates.Wait()
	expect.Equal(t, "the number of versions", len(strings.Fields(p.run("get servicepackages --output=name"))), 1)
}

func TestUnusedArchivesAreBoundedAndUsedOnesStay(t *testing.T) {
	p := newPublisher(t, "unused")
	used := p.pack("0.1.0", "Web")
	p.publish("greeter-0.1.0.zip", 0, "published")
	var objects []string
	for index := range 17 {
		version := fmt.Sprintf("1.%d.0", index)
		objects = append(objects, p.upload("greeter-"+version, p.pack(version, "Web"), 200, ""))
	}
	p.create(objects[0], 422, "no archive with this digest")
	p.create(objects[1], 201, "")
	p.hasArchive("greeter-0.1.0", used)
}

func TestOnlyAPlatformOperatorPublishes(t *testing.T) {
	p := newPublisher(t, "roles")
	archive := p.pack("1.0.0", "Web")
	as := func(role string) publisher {
		user := strings.TrimPrefix(role, "oam:")
		p.run(fmt.Sprintf("create rolebinding %s --clusterrole=%s --user=%s", user, role, user))
		p.prints("auth can-i list servicepackages.packages.oam.dev --as="+user, "yes")
		other := p
		other.client = p.client.WithHeader("Impersonate-User", user)
		return other
	}
	operator := as("oam:platform-operator")
	object := operator.upload("greeter-1.0.0", archive, 200, "")
	for _, role := range []string{"oam:developer", "oam:application-operator"} {
		as(role).upload("greeter-1.0.0", archive, 403, "")
	}
	developer := p
	developer.client = p.client.WithHeader("Impersonate-User", "developer")
	developer.create(object, 403, "")
	operator.create(object, 201, "")
	developer.hasArchive("greeter-1.0.0", archive)
}

func TestAQuotaCountsPackagesAndANamespaceTakesItsOwnAlong(t *testing.T) {
	p := newPublisher(t, "quota")
	p.addNoise(4<<20 - 50_000)
	largest := p.pack("1.0.0", "Web")
	p.publish("greeter-1.0.0.zip", 0, "published")
	p.hasArchive("greeter-1.0.0", largest)

	p.run("create quota packages --hard=count/servicepackages.packages.oam.dev=0")
	// The suite runs no quota controller, so the test writes the status.
	p.run(`patch quota packages --subresource=status --type=merge --patch={"status":{"hard":{"count/servicepackages.packages.oam.dev":"0"},"used":{"count/servicepackages.packages.oam.dev":"1"}}}`)
	object := p.upload("greeter-2.0.0", p.pack("2.0.0", "Web"), 200, "")
	expect.Eventually(t, "the quota", func() error {
		request := p.createRequest(object)
		request.Path += "?dryRun=All"
		reply, err := p.client.Do(t.Context(), request)
		if err == nil && !strings.Contains(string(reply.Body), "exceeded quota") {
			err = fmt.Errorf("%.500s", reply)
		}
		return err
	})
	p.run("delete namespace quota --timeout=90s")
	p.send(client.Request{Method: http.MethodGet, Path: p.collection() + "/greeter-1.0.0"}, 404, "")
}

func TestABackupHoldsTheArchives(t *testing.T) {
	w := newWorkspace(t)
	serve := func(dir string, flags ...string) (*controlplane.Standalone, publisher) {
		server := fixture.StartStandalone(t, dir, flags...)
		return server, publisherTo(w, "oam-system", server.Kubectl, server.Admin)
	}
	sourceDir := t.TempDir()
	source, p := serve(sourceDir)
	p.addNoise(3 << 20)
	archive := p.pack("1.0.0", "Web")
	p.publish("greeter-1.0.0.zip", 0, "published")
	source.Kill()
	exported, err := controlplane.RunServerCommand(t.Context(), w.dir, "export", w.path("backup"), "--data-dir="+filepath.Join(sourceDir, "data"))
	expect.NoError(t, err)
	expect.Equal(t, "export warns", strings.Contains(exported.Stderr, "warning"), false)

	etcd := fixture.StartEtcd(t, controlplane.EtcdOptions{Release: controlplane.OldEtcd})
	_, p = serve(t.TempDir(), append(etcd.Flags(), "--no-built-ins")...)
	_, err = controlplane.RunServerCommand(t.Context(), w.dir, append([]string{"import", w.path("backup"), "--overwrite"}, etcd.Flags()...)...)
	expect.NoError(t, err)
	p.prints("explain service-greeter.spec", "greeting")
	p.hasArchive("greeter-1.0.0", archive)
}
