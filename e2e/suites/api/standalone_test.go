package api

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func TestStandaloneWorksWithPlainKubectl(t *testing.T) {
	t.Parallel()
	server := startStandalone(t)
	sh := newShell(t, server.Kubectl, "shop")
	const everything = "get " + everyKind + " --all-namespaces -o name"
	builtIn := sh.run(everything)

	contains(t, sh.fails("apply -f testdata/every-kind.yaml"), `namespaces "shop" not found`)
	sh.run("create namespace shop")
	sameStrings(t, "namespaces", strings.Fields(sh.run("get namespaces -o name")), "namespace/default", "namespace/oam-system", "namespace/shop")
	checkApplyAndGet(t, sh)
	checkExplain(t, sh)
	contains(t, sh.fails("apply -f testdata/broken-schematic.yaml"), brokenSchematicFaults...)
	contains(t, sh.run("get components --all-namespaces"), "NAMESPACE", "shop", "checkout")

	sh.run("delete namespace shop")
	expect.Equal(t, "objects left", sh.run(everything), builtIn)
	contains(t, sh.fails("get namespace shop"), "not found")
}

// This is what `make run` does, twice in a row.
func TestExamplesApplyAcrossARestart(t *testing.T) {
	t.Parallel()
	server := startStandalone(t)
	sh := newShell(t, server.Kubectl, "default")
	const apply = "apply --warnings-as-errors -f ../../../examples"
	contains(t, sh.run(apply), " created\n")
	stored := sh.resourceVersions()

	expect.NoError(t, server.Stop(syscall.SIGINT))
	expect.NoError(t, server.Start(t.Context()))
	sh.run(apply)
	expect.Equal(t, "resourceVersions after a second apply", sh.resourceVersions(), stored)
}

func TestStandaloneAdmitsOnlyItsKubeconfig(t *testing.T) {
	t.Parallel()
	server := startStandalone(t)
	info, err := os.Stat(server.Kubectl.Kubeconfig)
	expect.NoError(t, err)
	expect.Equal(t, "mode of the kubeconfig", info.Mode().Perm(), fs.FileMode(0o600))

	path := components.path("default")
	newClient(t, server.Admin).fetch(path).expect(200)
	for _, config := range []*rest.Config{
		rest.AnonymousClientConfig(server.Admin),
		controlplane.WithToken(server.Admin, "not-a-token"),
		controlplane.WithCertificate(server.Admin, controlplane.NewAuthority("foreign-ca").IssueClient("admin", "system:masters")),
	} {
		newClient(t, config).fetch(path).refused(401, "Unauthorized")
	}
}
