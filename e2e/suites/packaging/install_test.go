package packaging

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// An installer has a copy of the operator postbox under a name of its own, and publishes it in the namespace of that
// name. In every text that its methods take, "postbox" stands for that name.
type installer struct {
	workspace
	name string
}

func newInstaller(t *testing.T, name string) installer {
	i := installer{newWorkspace(t), name}
	for _, file := range []string{"metadata.yaml", "lifecycle.yaml", "manifests/boxes_crd.yaml", "manifests/boxes_csd.yaml"} {
		i.write("postbox/"+file, i.own(i.read("postbox/"+file)))
	}
	i.kubectl("create namespace postbox")
	return i
}

func (i installer) own(text string) string {
	return strings.ReplaceAll(text, "postbox", i.name)
}

func (i installer) edit(file, from, to string) {
	i.t.Helper()
	if !strings.Contains(i.read("postbox/"+file), i.own(from)) {
		i.t.Fatalf("%s lacks %q", file, from)
	}
	i.replace("postbox/"+file, i.own(from), i.own(to))
}

// addToInstall adds a line to `install` in lifecycle.yaml.
func (i installer) addToInstall(line string) {
	i.edit("lifecycle.yaml", "install:\n", "install:\n  "+line+"\n")
}

// command runs a subcommand of `package`. It requires an exit code, and the wanted texts in their order.
func (i installer) command(args string, wantCode int, want ...string) string {
	i.t.Helper()
	all := append(strings.Fields("package "+i.own(args)), "-n", i.name, "--kubeconfig", judge.Cluster.Kubectl.Kubeconfig)
	output, err := controlplane.RunServerCommand(i.t.Context(), i.dir, all...)
	code := 0
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		code, err = exit.ExitCode(), nil
	}
	expect.NoError(i.t, err)
	printed := output.Stdout + output.Stderr
	rest, fits := printed, code == wantCode
	for n := 0; fits && n < len(want); n++ {
		_, rest, fits = strings.Cut(rest, i.own(want[n]))
	}
	if !fits {
		i.t.Fatalf("package %s: exit code %d:\n%swant %d:\n%s", args, code, printed, wantCode, strings.Join(want, "\n"))
	}
	return printed
}

func (i installer) publish() {
	i.t.Helper()
	i.want(fmt.Sprintf("publish postbox -n %s --kubeconfig %s", i.name, judge.Cluster.Kubectl.Kubeconfig), 0, "published")
}

func (i installer) kubectl(command string) string {
	i.t.Helper()
	output, err := judge.Cluster.Kubectl.Run(i.t.Context(), "", strings.Fields(i.own(command))...)
	expect.NoError(i.t, err)
	return output.Stdout
}

func (i installer) apply(manifest string) {
	i.t.Helper()
	expect.Eventually(i.t, "kubectl apply", func() error {
		_, err := judge.Cluster.Kubectl.Run(i.t.Context(), i.own(manifest), "apply", "--server-side", "--validate=false", "-f-")
		return err
	})
}

func (i installer) has(object, path, want string) {
	i.t.Helper()
	expect.Equal(i.t, object+" "+path, i.kubectl("get "+object+" -o=jsonpath="+path), i.own(want))
}

func (i installer) lacks(objects string) {
	i.t.Helper()
	expect.Equal(i.t, objects, i.kubectl("get --ignore-not-found -o=name "+objects), "")
}

func (i installer) decoded(object, path string) []byte {
	i.t.Helper()
	bytes, err := base64.StdEncoding.DecodeString(i.kubectl("get " + object + " -o=jsonpath=" + path))
	expect.NoError(i.t, err)
	return bytes
}

// checkCertificate verifies the operator's key pair against a caBundle, as kube-apiserver would.
func (i installer) checkCertificate(object, bundlePath string) {
	i.t.Helper()
	const secret = "secret/manager-service-cert -n postbox-operator"
	pair, err := tls.X509KeyPair(i.decoded(secret, `{.data.tls\.crt}`), i.decoded(secret, `{.data.tls\.key}`))
	expect.NoError(i.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(i.decoded(object, bundlePath))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: i.own("manager-service.postbox-operator.svc")})
	expect.NoError(i.t, err)
}

const (
	boxCRD       = "crd/boxes.postbox.example.com"
	boxWebhook   = "validatingwebhookconfiguration/postbox.check.example.com"
	boxOperator  = "deployment/manager -n postbox-operator"
	boxOfRelease = "{apiVersion: postbox.example.com/v1, kind: Box, metadata: {name: inbox, namespace: postbox}, spec: {release: %s}}"
)

func TestInstallShowsAsksAndApplies(t *testing.T) {
	i := newInstaller(t, "shown")
	i.command("install postbox", 1, "postbox is not published in postbox")
	i.edit("lifecycle.yaml", "  webhooks:\n", "  webhooks:\n    - {type: ConversionWebhook, deploymentName: manager, targetPort: 9443, conversionCRDs: [boxes.postbox.example.com]}\n")
	i.addToInstall("suggestedNamespace: kube-system")
	i.addToInstall("manifests: [{apiVersion: absent.example.com/v1, kind: Banner, metadata: {name: hello}}]")
	i.publish()
	i.command("install postbox --dry-run --yes", 0,
		"create CustomResourceDefinition boxes.postbox.example.com", "create Namespace postbox-operator",
		"may get, list, watch: boxes.postbox.example.com", "runs example.com/postbox:1 as manager",
		"intercepts UPDATE: boxes.postbox.example.com", "Banner hello is left out", "postbox 1.0.0 can be installed")
	i.command("install postbox", 1, "nothing was changed", "--yes")
	i.lacks(boxCRD + " namespace/postbox-operator clusterrole/oam:installed:postbox")

	i.command("install postbox --yes", 0, "postbox 1.0.0 installed")
	i.has(boxOperator, "{..mountPath}", "/tmp/k8s-webhook-server/serving-certs /apiserver.local.config/certificates")
	i.checkCertificate(boxWebhook, "{..caBundle}")
	i.checkCertificate(boxCRD, "{.spec.conversion.webhook.clientConfig.caBundle}")
	i.kubectl("auth can-i create configmaps -n default --as=system:serviceaccount:postbox-operator:manager")
	for role, verb := range map[string]string{"view": "list", "edit": "update", "admin": "delete"} {
		i.kubectl(fmt.Sprintf("create rolebinding %s -n postbox --clusterrole=%[1]s --user=%[1]s", role))
		expect.Eventually(t, "the rights of "+role, func() error {
			_, err := judge.Cluster.Kubectl.Run(t.Context(), "", "auth", "can-i", verb, i.own("boxes.postbox.example.com"), "-n", i.name, "--as="+role)
			return err
		})
	}
	i.has("clusterrole/oam:package:postbox:controller", "{.metadata.labels}", `{"rbac.oam.dev/aggregate-to-controller":"true"}`)
	i.command("install postbox", 0, "postbox 1.0.0 unchanged")

	i.kubectl("delete secret/manager-service-cert -n postbox-operator")
	i.command("install postbox --yes", 0, "create Secret", "change Deployment", "change ValidatingWebhookConfiguration")
	i.checkCertificate(boxWebhook, "{..caBundle}")
}

func TestACertificateIsRenewedBeforeItExpires(t *testing.T) {
	i := newInstaller(t, "renewed")
	i.publish()
	i.command("install postbox --yes", 0)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "old CA"}, IsCA: true, BasicConstraintsValid: true}
	host := i.own("manager-service.postbox-operator")
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "manager-service"}, DNSNames: []string{host, host + ".svc"}}
	encode := func(kind string, der []byte, err error) []byte {
		expect.NoError(t, err)
		return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	data := map[string][]byte{"tls.key": encode("PRIVATE KEY", der, err)}
	for name, template := range map[string]*x509.Certificate{"ca.crt": ca, "tls.crt": leaf} {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, ca, key.Public(), key)
		data[name] = encode("CERTIFICATE", der, err)
	}
	patch, err := json.Marshal(map[string]any{"data": data})
	expect.NoError(t, err)
	i.write("patch.json", string(patch))
	i.kubectl("patch secret/manager-service-cert -n postbox-operator --patch-file " + i.path("patch.json"))

	i.command("install postbox --yes", 0, "change Secret", "tls.key: (hidden, changed)", "change Deployment")
	i.checkCertificate(boxWebhook, "{..caBundle}")
	if !strings.Contains(string(i.decoded(boxWebhook, "{..caBundle}")), string(data["ca.crt"])) {
		t.Error("the pods that still have the old certificate are no longer trusted")
	}
	i.command("install postbox", 0, "unchanged")
}

func TestAnUpgradeFollowsTheRulesForVersions(t *testing.T) {
	i := newInstaller(t, "upgraded")
	i.addToInstall("manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}]")
	i.publish()
	i.command("install postbox --yes", 0)
	i.apply(fmt.Sprintf(boxOfRelease, "old"))
	i.kubectl("delete servicepackage postbox-1.0.0 -n postbox")

	i.edit("metadata.yaml", "1.0.0", "2.0.0")
	i.edit("lifecycle.yaml", "name: first", "name: second")
	i.edit("lifecycle.yaml", "postbox:1", "postbox:2")
	i.edit("manifests/boxes_csd.yaml", "[old, new]", "[new]")
	i.publish()
	i.command("install postbox --yes", 1, `postbox/inbox runs "old"`)
	i.kubectl("delete boxes.postbox.example.com inbox -n postbox")
	i.apply(fmt.Sprintf(boxOfRelease, "new"))
	printed := i.command("install postbox --yes", 0, "change Deployment", "postbox:2", "delete ConfigMap postbox-operator/first", "2.0.0 installed")
	if strings.Contains(printed, "Secret") {
		t.Errorf("the certificate should stay:\n%s", printed)
	}
	i.lacks("configmap/first -n postbox-operator")

	i.edit("metadata.yaml", "2.0.0", "1.5.0")
	i.publish()
	i.command("install postbox --version 1.5.0 --yes", 1, "cannot be downgraded")
	i.edit("metadata.yaml", "1.5.0", "3.0.0")
	i.edit("manifests/boxes_crd.yaml", "name: v1", "name: v2")
	i.edit("manifests/boxes_csd.yaml", "com/v1", "com/v2")
	i.publish()
	i.command("install postbox --yes", 1, "would lose the version v1")

	i.kubectl("delete servicepackages --all -n postbox")
	i.replace("greeter/Chart.yaml", "name: greeter", "name: "+i.name)
	i.command("publish "+i.path("greeter"), 0)
	i.command("install postbox --yes", 1, "another type is installed")
}

func TestUninstallKeepsWhatHoldsData(t *testing.T) {
	i := newInstaller(t, "removed")
	i.addToInstall("manifests: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: spool}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]")
	i.publish()
	i.command("uninstall postbox --yes", 1, "postbox is not installed")
	i.command("install postbox --yes", 0)
	i.apply(fmt.Sprintf(boxOfRelease, "new"))
	i.command("uninstall postbox --yes", 1, "still exist (postbox/inbox)")
	i.kubectl("delete boxes.postbox.example.com inbox -n postbox")
	i.command("uninstall postbox", 1, "nothing was changed")
	i.command("uninstall postbox --yes", 0, "delete ValidatingWebhookConfiguration", "delete Deployment", "delete ServiceAccount", "keep CustomResourceDefinition")
	i.lacks(boxWebhook + " clusterrole/oam:installed:postbox clusterrolebinding/oam:package:postbox:cluster:manager " + boxOperator)
	i.has(boxCRD+" namespace/postbox-operator pvc/spool -n postbox-operator", "{..deletionTimestamp}", "")
	i.command("install postbox --yes", 0, "1.0.0 installed")
}

func TestInstallTakesOverNothingUnasked(t *testing.T) {
	i := newInstaller(t, "taken")
	i.publish()
	i.apply(i.read("postbox/manifests/boxes_crd.yaml"))
	i.kubectl("create namespace postbox-operator")
	i.command("install postbox --yes", 1, "the namespace postbox-operator exists already")
	i.command("install postbox --yes --operator-namespace postbox-operator", 1, "boxes.postbox.example.com exists already", "--take-over")
	i.lacks(boxOperator)
	i.command("install postbox --yes --operator-namespace postbox-operator --take-over", 0, "take over CustomResourceDefinition")
	i.command("install postbox", 0, "unchanged")
}

func TestInstallChecksWhatTheOperatorNeeds(t *testing.T) {
	i := newInstaller(t, "needy")
	i.addToInstall("installModes: [{type: SingleNamespace, supported: true}]")
	i.addToInstall("requires: [{package: absent, versions: '>=1.0.0'}, {apiVersion: absent.example.com/v1, kind: Queue}]")
	i.addToInstall("minKubeVersion: 1.999.0")
	i.publish()
	i.command("install postbox --yes", 1, "needs Kubernetes 1.999.0", "the package absent >=1.0.0", "the kind Queue", "cannot watch all namespaces; pass --watch-namespace")
	i.edit("metadata.yaml", "1.0.0", "1.0.1")
	i.edit("lifecycle.yaml", "1.999.0", "1.20.0")
	i.publish()
	i.command("install postbox --yes --ignore-requirements --watch-namespace nowhere", 1, "nowhere, which the operator is to watch, does not exist")
	i.command("install postbox --yes --ignore-requirements --watch-namespace postbox", 0, "create Role postbox/", "only in the namespaces postbox")
	i.has(boxOperator, `{.spec.template.metadata.annotations.olm\.targetNamespaces}`, "postbox")
	i.lacks("clusterrole/oam:package:postbox:namespaced:manager")
	i.command("install postbox --ignore-requirements", 0, "unchanged")
}

func TestAWebhookCannotBlockTheCluster(t *testing.T) {
	i := newInstaller(t, "blocking")
	i.edit("lifecycle.yaml", "[postbox.example.com], apiVersions", `["*"], apiVersions`)
	i.publish()
	i.command("install postbox --yes", 1, "intercepts all API groups")
	i.edit("metadata.yaml", "1.0.0", "1.0.1")
	i.edit("lifecycle.yaml", `["*"], apiVersions`, "[other.example.com], apiVersions")
	i.publish()
	i.command("install postbox --yes --timeout 1s", 2, "not in the namespaces postbox-operator, kube-system", "is held back")
	i.lacks(boxWebhook)
	i.kubectl(`patch ` + boxOperator + ` --subresource=status --type=merge -p={"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}}`)
	i.command("install postbox --yes", 0, "create ValidatingWebhookConfiguration", "1.0.1 installed")
	i.has(boxWebhook, "{.webhooks[0].failurePolicy}", "Fail")
}

func TestAChartsCRDsAreCreatedOnlyIfAbsent(t *testing.T) {
	i := newInstaller(t, "charted")
	crd := i.read("postbox/manifests/boxes_crd.yaml")
	i.write("greeter/crds/boxes.yaml", strings.Replace(crd, "release:", "other:", 1))
	i.write("greeter/charts/store/crds/bins.yaml", strings.NewReplacer("boxes", "bins", "Box", "Bin").Replace(crd))
	i.write("packed/Chart.yaml", "{apiVersion: v2, name: packed, version: 1.0.0}")
	i.write("packed/crds/bags.yaml", strings.NewReplacer("boxes", "bags", "Box", "Bag").Replace(crd))
	_, err := i.helm("helm4", "package", i.path("packed"), "--destination", i.path("greeter/charts"))
	expect.NoError(t, err)
	i.apply(crd)
	i.command("publish "+i.path("greeter"), 0)
	i.command("install greeter --yes", 0, "create CustomResourceDefinition bags", "create CustomResourceDefinition bins.postbox.example.com", "greeter 1.0.0 installed")
	i.has(boxCRD, "{..spec.properties}", `{"release":{"type":"string"}}`)
	i.command("uninstall greeter --yes", 0, "keep CustomResourceDefinition bins.postbox.example.com")
}
