package api

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// withKubectl runs a test with kubectl and a plain client in one new namespace.
func withKubectl(t *testing.T) (shell, collection) {
	t.Parallel()
	sh := sharedShell(t)
	return sh, newClient(t, sharedCluster(t).Admin).collection(components, sh.namespace)
}

// pipe gives a command one or more manifests as its input.
func (s shell) pipe(command string, manifests ...object) string {
	s.t.Helper()
	var documents []string
	for _, manifest := range manifests {
		documents = append(documents, manifest.json())
	}
	output, err := s.try(strings.Join(documents, "\n"), command+" -f -")
	expect.NoError(s.t, err)
	return output.Stdout
}

func TestKubectlChangesAndDeletes(t *testing.T) {
	sh, c := withKubectl(t)
	size := func() string { return c.get("web").expect(200).text("spec.workload.spec.size") }
	sized := func(size int) object { return c.manifest("web").with("spec.workload.spec.size", size) }
	sh.pipe("apply", sized(1).with("metadata.labels.old", "yes"))

	for _, command := range []string{"diff -f -", "diff --server-side -f -"} {
		difference, _ := sh.try(sized(2).json(), command)
		contains(t, difference.Stdout, "-      size: 1", "+      size: 2")
	}
	expect.Equal(t, "size after diff", size(), "1")

	sh.pipe("apply", sized(2))
	sh.run("label component web tier=front")
	expect.Equal(t, "labels", c.get("web").expect(200).child("metadata.labels"), object{"tier": "front"})

	sh.run(`patch component web --type=merge -p {"spec":{"workload":{"spec":{"size":3}}}}`)
	expect.Equal(t, "size after a merge patch", size(), "3")
	sh.run(`patch component web --type=json -p [{"op":"replace","path":"/spec/workload/spec/size","value":4}]`)
	expect.Equal(t, "size after a JSON patch", size(), "4")
	contains(t, sh.fails(`patch component web -p {"spec":{}}`), "strategic-merge-patch+json is not supported", "application/merge-patch+json")

	sh.pipe("replace", sized(5))
	expect.Equal(t, "size after replace", size(), "5")

	editor := filepath.Join(t.TempDir(), "editor")
	expect.NoError(t, os.WriteFile(editor+".sh", []byte(`sed -i 's/size: 5/size: 6/' "$1"`), 0o600))
	sh.kubectl.Environment = []string{"KUBE_EDITOR=sh " + editor + ".sh"}
	sh.run("edit component web")
	expect.Equal(t, "size after edit", size(), "6")

	contains(t, sh.run("describe component web"), "Kind:         Component", "Size:  6", "Events:")
	sh.run("delete component web")
	contains(t, sh.fails("get component web"), `components.core.oam.dev "web" not found`)
}

func TestKubectlMovesFromClientSideToServerSideApply(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		sh := newShell(t, sharedCluster(t).Kubectl, c.namespace)
		sh.pipe("apply", c.manifest("web").with("spec.workload.spec.colour", "red"))

		larger := c.manifest("web").with("spec.workload.spec.size", 2)
		sh.pipe("apply --server-side", larger)
		stored := c.get("web").expect(200)
		expect.Equal(t, "workload", stored.child("spec.workload.spec"), object{"size": int64(2)})
		if slices.Contains(stored.managers(), "kubectl-client-side-apply Update") {
			t.Errorf("the client-side manager is left: %v", stored.managers())
		}

		c.merge("web?fieldManager=autoscaler", `{"spec":{"workload":{"spec":{"size":3}}}}`).expect(200)
		output, _ := sh.try(larger.json(), "apply --server-side -f -")
		contains(t, output.Stderr, `conflict with "autoscaler"`, ".spec.workload.spec.size")
		sh.pipe("apply --server-side --force-conflicts", larger)
		expect.Equal(t, "size after force", c.get("web").expect(200).text("spec.workload.spec.size"), "2")
	})
}

func TestKubectlPrunes(t *testing.T) {
	sh, c := withKubectl(t)
	const prune = "apply --prune -l app=shop --prune-allowlist=core.oam.dev/v1alpha2/Component"
	part := func(name string) object { return c.manifest(name).with("metadata.labels.app", "shop") }
	c.add("unrelated")
	sh.pipe(prune, part("kept"), part("dropped"))
	contains(t, sh.pipe(prune, part("kept")), "dropped pruned")
	sameStrings(t, "components", c.list().expect(200).names(), "kept", "unrelated")
}

// inBackground starts a command, and gives its output, with any error, when it ends.
func (s shell) inBackground(command string) (finished <-chan string) {
	done := make(chan string, 1)
	go func() {
		output, err := s.try("", command)
		if err != nil {
			output.Stdout += err.Error()
		}
		done <- output.Stdout
	}()
	return done
}

// churnUntil keeps writing until the command ends, so that it sees changes whenever it starts to watch.
func churnUntil(finished <-chan string, write func(round int)) string {
	for round := 0; ; round++ {
		select {
		case output := <-finished:
			return output
		default:
			write(round)
		}
	}
}

func TestKubectlWaitsForOneObjectWhileItsSiblingsChange(t *testing.T) {
	sh, c := withKubectl(t)
	ready := object{"status": object{"conditions": []object{{
		"type": "Ready", "status": "True", "reason": "Up", "lastTransitionTime": "2026-01-01T00:00:00Z",
	}}}}.json()
	const patiently = " --timeout=90s"
	c.add("web")
	flicker := func(int) {
		name := c.add(uniqueName("sibling")).name()
		c.merge(name+"/status", ready).expect(200)
		c.delete(name).expect(200)
	}
	contains(t, churnUntil(sh.inBackground("wait component/web --for=condition=Ready --timeout=2s"), flicker), "timed out")

	waiting := sh.inBackground("wait component/web --for=condition=Ready" + patiently)
	c.merge("web/status", ready).expect(200)
	contains(t, churnUntil(waiting, flicker), "condition met")

	c.addHeld("held")
	contains(t, churnUntil(sh.inBackground("delete component held --timeout=2s"), flicker), "timed out")
	deleting := sh.inBackground("wait component/held --for=delete" + patiently)
	c.merge("held", `{"metadata":{"finalizers":null}}`).expect(200)
	if output := churnUntil(deleting, flicker); strings.Contains(output, "timed out") {
		t.Error(output)
	}
}

func TestKubectlGetWatches(t *testing.T) {
	sh, c := withKubectl(t)
	c.add("web")
	var rows []string
	// Only its timeout ends the command, and on a busy machine that may come before the first change.
	expect.Eventually(t, "kubectl to print a change", func() error {
		output := churnUntil(sh.inBackground("get components -w --output-watch-events --request-timeout=5s"), func(round int) {
			c.update("web", c.get("web").expect(200).with("spec.workload.spec.size", round)).expect(200)
		})
		if rows = strings.Split(output, "\n"); !strings.Contains(output, "MODIFIED") {
			return fmt.Errorf("it printed %q", output)
		}
		return nil
	})
	expect.Equal(t, "header", strings.Fields(rows[0]), []string{"EVENT", "NAME", "WORKLOAD-KIND", "AGE"})
	expect.Equal(t, "first row", strings.Fields(rows[1])[:3], []string{"ADDED", "web", "Widget"})
	expect.Equal(t, "second row", strings.Fields(rows[2])[:3], []string{"MODIFIED", "web", "Widget"})
}

func TestKubectlAsksAndActsAsAnotherUser(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.grant("User", "jane", "list")
	a.admin.collection(components, a.namespace).add("web")
	sh := newShell(t, sharedCluster(t).Kubectl, a.namespace)

	expect.Equal(t, "can list", sh.run("auth can-i list components --as=jane"), "yes\n")
	denied, _ := sh.try("", "auth can-i delete components --as=jane")
	expect.Equal(t, "can delete", denied.Stdout, "no\n")
	contains(t, sh.run("get components --as=jane"), "web")
	contains(t, sh.fails("delete component web --as=jane"), `User "jane" cannot delete resource "components"`)
}
