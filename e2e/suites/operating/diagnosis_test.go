package operating

import (
	"bufio"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func TestTheRootCauseComesFirst(t *testing.T) {
	t.Parallel()
	const (
		elsewhere = `{trait: {name: placement, properties: {nodeSelector: {disk: none}}}}`
		files     = `{trait: {name: files, properties: {secrets: [{name: absent, path: /a}]}}}`
		secret    = `{trait: {name: env, properties: {variables: [{name: A, secret: {name: absent, key: a}}]}}}`
	)
	for name, each := range map[string]struct{ workloadType, tag, traits, quota, cause, pod string }{
		"an image":                 {"Server", "missing", "", "", `cannot pull the image "example.com/db:missing" of the container main`, "ImagePullBackOff"},
		"a crash":                  {"SingletonWorker", "crash", "", "", "the container main keeps crashing, with exit code 1", "CrashLoopBackOff"},
		"scheduling":               {"Worker", "1", elsewhere, "", "a pod cannot be scheduled: 0/1 nodes", "Pending"},
		"a missing Secret":         {"Task", "1", secret, "", `the container main cannot start: secret "absent" not found`, "CreateContainerConfigError"},
		"a missing file":           {"Worker", "1", files, "", `a volume cannot be mounted: MountVolume.SetUp failed: secret "absent" not found`, ""},
		"a quota on a Deployment":  {"Worker", "1", "", "pods=0", "the cluster refuses its pods: exceeded quota", ""},
		"a quota on a StatefulSet": {"SingletonWorker", "1", "", "pods=0", "the cluster refuses its pods: exceeded quota", ""},
		"a refused apply":          {"Worker", "1", "", "count/deployments.apps=0", "exceeded quota", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newApp(t)
			if each.quota != "" {
				a.kubectl("create quota small --hard=%s", each.quota)
				a.kubectl("wait quota/small --for=jsonpath={.status.used}")
			}
			a.putServer("web", "1")
			a.apply(`{apiVersion: core.oam.dev/v1alpha1, kind: ComponentSchematic, metadata: {name: db},
				spec: {workloadType: core.oam.dev/v1alpha1.%s, containers: [{name: main, image: "example.com/db:%s"}]}}`, each.workloadType, each.tag)
			a.configure(`{componentName: web, dependencies: [db]}, {componentName: db, traits: [%s]}`, each.traits)

			a.awaitStatus("shop is not Ready: db: ", each.cause, "waits for db to be ready", each.pod)
			firstCause := func() string {
				first, _, _ := strings.Cut(a.condition("Ready", "message"), "; web")
				return first
			}
			a.await("the condition", firstCause, each.cause)
			a.await("the Event", func() string { return a.field("events", `.items[?(@.involvedObject.name=="shop")].message`) }, each.cause)
		})
	}
}

func TestAScheduledRunThatCannotStartIsUnhealthy(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.apply(`{apiVersion: core.oam.dev/v1alpha1, kind: ComponentSchematic, metadata: {name: report},
		spec: {workloadType: core.oam.dev/v1alpha1.Task, containers: [{name: main, image: "example.com/report:missing"}]}}`)
	a.configure(`{componentName: report, traits: [{trait: {name: schedule, properties: {cron: "* * * * *"}}}]}`)
	a.awaitReady(1)
	// A run that seems to have been missed starts at once, so the test need not wait for the next minute.
	a.kubectl(`patch cronjob/report --subresource=status --type=merge --patch={"status":{"lastScheduleTime":"%s"}}`,
		time.Now().UTC().Add(-2*time.Minute).Format(time.RFC3339))
	a.kubectl("annotate cronjob/report touched=true")
	a.awaitStatus("shop is not Ready: report: CronJob report: cannot pull the image", "ImagePullBackOff")
}

func TestAChangeThatKeepsAConfigurationFromRenderingWarns(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putComponent("web", plain("Deployment", "1", 1))
	const trait = `{apiVersion: core.oam.dev/v1alpha2, kind: TraitDefinition, metadata: {name: team},
		spec: {schematic: {cue: {template: '%s: metadata: labels: team: %s'}}}}`
	a.apply(trait, "patch", `"shop"`)
	a.configure(`{componentName: web, traits: [{trait: {name: team}}, `+rollout+`]}`, "batches: [1]")
	a.awaitReady(1)
	breaks := "this breaks the ApplicationConfiguration " + a.namespace + "/shop"
	a.contains(a.apply(trait, "patches", `"shop"`), breaks, `did you mean "patch"?`)
	a.contains(a.apply(trait, "patch", "context.nmae"), breaks, `the template of "team" fails`)
	a.apply(trait, "patch", `"shop"`)
	recreated := strings.Replace(plain("Deployment", "1", 1), "replicas:", "strategy: {type: Recreate}, replicas:", 1)
	a.contains(a.putComponent("web", recreated), breaks, "cannot run in batches")
}

func TestStatusAsJSONAndWithoutRights(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "1")
	a.configure(`{componentName: web, traits: [{trait: {name: ingress, properties: {hostname: shop.example.com}}}]}`)
	a.awaitReady(1)
	type object struct {
		Kind string
		Pods []struct{ Ready bool }
	}
	var tree struct {
		Ready     bool
		Instances []struct {
			Objects []object
			Traits  []struct{ Objects []object }
		}
	}
	expect.NoError(t, json.Unmarshal([]byte(a.oam("status appconfig/shop -o json")), &tree))
	expect.Equal(t, "ready", tree.Ready, true)
	expect.Equal(t, "the workload", tree.Instances[0].Objects[0], object{"Deployment", []struct{ Ready bool }{{true}}})
	expect.Equal(t, "the trait's object", tree.Instances[0].Traits[0].Objects[0].Kind, "Ingress")
	a.contains(a.as("developer", "oam:developer").oam("status shop"), "shop is Ready", "you may not see its pods")
}

func TestStatusWatches(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "1")
	a.configure(`{componentName: web}`)
	a.awaitReady(1)
	program, err := controlplane.ServerPath()
	expect.NoError(t, err)
	watch := exec.CommandContext(t.Context(), program, "status", "shop", "--watch", "--namespace", a.namespace, "--kubeconfig", a.user.Kubeconfig)
	pipe, err := watch.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, watch.Start())
	t.Cleanup(func() { _ = watch.Wait() })
	lines := bufio.NewScanner(pipe)
	lines.Scan()
	expect.Equal(t, "the first line", lines.Text(), "shop is Ready")

	a.putServer("web", "missing")
	a.awaitStatus("cannot pull")
	// The deletion ends the watch, and with it the loop, whatever it has printed.
	a.restsAt(pods{"1": 1, "missing": 1})
	a.kubectl("delete appconfig shop")
	var printed strings.Builder
	for lines.Scan() {
		printed.WriteString(lines.Text())
	}
	a.contains(printed.String(), "shop is not Ready", "ImagePullBackOff")
}

func TestHistorySaysWhoChangedWhat(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "1")
	a.configure(`{componentName: web}`)
	a.awaitReady(1)
	a.as("developer", "oam:developer").putServer("web", "missing")
	a.awaitStatus("release 2\n")
	a.as("operator", "oam:application-operator").oam("rollback shop")
	a.awaitReady(3)

	releases := strings.Split(a.oam("history shop"), "\nrelease ")
	expect.Equal(t, "the number of releases", len(releases), 3)
	a.contains(releases[0], "1 (was Ready)", "by admin\n")
	a.contains(releases[1], "2 (never Ready)", "by developer\n", `web: workload.spec.containers[main].image: "example.com/app:1" -> "example.com/app:missing"`)
	a.contains(releases[2], "3 (was Ready, current)", "by operator\n", "web: web-v2 -> web-v1")
}
