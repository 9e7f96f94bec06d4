package references

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const shopTemplate = `output: {
	apiVersion: "apps/v1"
	kind:       "Deployment"
	spec: replicas: parameter.replicas
	spec: selector: matchLabels: app: parameter.app
	spec: template: metadata: labels: app: parameter.app
	spec: template: spec: containers: [{name: context.name, image: parameter.image, ports: [{containerPort: parameter.port}]}]
}
if parameter.nodePort != _|_ {
	outputs: service: {apiVersion: "v1", kind: "Service", spec: {type: "NodePort", ports: [{port: 80, nodePort: parameter.nodePort}]}}
}
if parameter.secretKey != _|_ {
	outputs: secret: {apiVersion: "v1", kind: "Secret", stringData: (parameter.secretKey): "a"}
}
parameter: {image: *"web" | string, app: *"web" | string, replicas: *1 | int, port: *80 | int, nodePort?: int, secretKey?: string}`

const shopProperties = "spec.components[0].properties."

func (s scene) withShop() scene {
	s.install(cueDefinition("ComponentDefinition", "shop", "workload: {},", shopTemplate))
	return s
}

func shop(properties string) object {
	return application("a", "{name: web, type: shop, properties: {%s}}", properties)
}

func (s scene) update(obj object) answer {
	s.t.Helper()
	return s.send("PATCH", s.path(obj)+client.Strict, "application/merge-patch+json", obj)
}

func (s scene) label(key, value string) {
	s.t.Helper()
	s.in("").patch(manifest.Namespace(s.namespace, ""), "metadata: {labels: {%s: %s}}", key, value).code(200)
}

func TestTheClusterJudgesTheObjectsOfAnApplication(t *testing.T) {
	s := newScene(t).withShop()
	s.try(shop("")).clean()
	s.try(shop("replicas: -1, port: 80800")).
		refuses(shopProperties+"replicas", "must be greater than or equal to 0", "(in the Deployment web at spec.replicas)").
		refuses(shopProperties+"port", "between 1 and 65535")
	s.try(shop("app: not a label")).refuses(shopProperties+"app", "a valid label")
	s.try(shop("replicas: 99999999999")).refuses(shopProperties + "replicas")
	misnamed := s.try(application("a", "{name: My_Web, type: shop}")).refuses("spec.components[0].name", "RFC 1123")
	expect.Equal(t, "causes for one name", len(misnamed.Causes), 1)

	s.try(shop("nodePort: 8080")).warns(shopProperties+"nodePort", "30000 to 32767")
	s.try(shop("secretKey: not a key")).clean()
	s.neighbour("lenient").withShop().try(shop("replicas: -1")).warns(shopProperties + "replicas")
	s.send("GET", "/apis/apps/v1/namespaces/"+s.namespace+"/deployments/web", "", nil).code(404)
}

func TestAValueThatArrivesAtRunTimeIsNoFault(t *testing.T) {
	s := newScene(t).withShop()
	fed := func(properties string) object {
		return application("a", `{name: web, type: shop, properties: {%s}, inputs: [{from: made, parameterKey: image}]},
			{name: first, type: shop, outputs: [{name: made, valueFrom: output.kind}]}`, properties)
	}
	s.try(fed("")).clean()
	s.try(fed("replicas: -1")).refuses(shopProperties + "replicas")
}

func TestADryRunRevealsNothingOfLiveObjects(t *testing.T) {
	s := newScene(t).withShop()
	port := 30000 + int(names.Add(1))
	s.install(manifest.New("v1.Service", "other", "type: NodePort, ports: [{port: 80, nodePort: %d}]", port),
		manifest.New("apps/v1.Deployment", "web", "selector: {matchLabels: {app: web}}, template: %s", pod))
	s.try(shop(fmt.Sprint("nodePort: ", port))).clean()
}

func TestAFaultOfTheClusterIsRatcheted(t *testing.T) {
	s := newScene(t).neighbour("lenient").withShop()
	s.create(shop("replicas: -1")).warns(shopProperties + "replicas")
	s.label("oam.dev/references", "strict")
	expect.Eventually(t, "the label", func() error {
		return s.try(application("b", "{name: b, type: shop, properties: {replicas: -1}}")).is(422)
	})
	s.update(shop("replicas: -1, image: newer")).warns(shopProperties + "replicas")
	s.update(shop("replicas: -2")).refuses(shopProperties + "replicas")
	s.update(shop("replicas: -1, port: 0")).refuses(shopProperties + "port")
}

func TestAnImmutableFieldRefusesOnlyIfTheObjectIsKnownToRun(t *testing.T) {
	s := newScene(t).withShop()
	s.install(shop(""))
	s.update(shop("app: other")).warns(shopProperties+"app", "does not let spec.selector change")
	s.send("PATCH", s.path(shop(""))+"/status", "application/merge-patch+json", manifest.Fields(
		"status: {status: running, observedGeneration: 2, appliedResources: [{apiVersion: apps/v1, kind: Deployment, name: web}]}")).code(200)
	s.update(shop("app: third")).refuses(shopProperties+"app", "does not let spec.selector change")
	s.update(shop("app: other, replicas: 3")).clean()
}

func TestADenialByAdmissionOnlyWarns(t *testing.T) {
	s := newScene(t).neighbour("strict").withShop()
	name := unique("replicas")
	const group = "admissionregistration.k8s.io/v1."
	s.in("").install(
		manifest.New(group+"ValidatingAdmissionPolicy", name, `validations: [{expression: object.spec.replicas < 10, message: too many}],
			matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE]}]}`),
		manifest.New(group+"ValidatingAdmissionPolicyBinding", name, `policyName: %s, validationActions: [Deny],
			matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}`, name, s.namespace))
	replicas := 10
	expect.Eventually(t, "the policy", func() error {
		replicas++
		if reply := s.try(shop(fmt.Sprint("replicas: ", replicas))).code(201); len(reply.Warnings) == 0 {
			return fmt.Errorf("there is no warning: %s", reply.Reply)
		}
		return nil
	})
	s.try(shop("replicas: 1000")).warns("spec.components[0]: the cluster would deny the Deployment web", "too many")

	restricted := s.neighbour("").withShop()
	restricted.label("pod-security.kubernetes.io/enforce", "restricted")
	image := 0
	expect.Eventually(t, "Pod Security", func() error {
		image++
		if reply := restricted.try(shop(fmt.Sprintf("image: web-%d", image))); !containsAll(reply.String(), []string{"would violate PodSecurity"}) {
			return fmt.Errorf("there is no warning: %s", reply.Reply)
		}
		return nil
	})
}

func TestAQuotaWarnsOnlyOfANewObject(t *testing.T) {
	s := newScene(t).withShop()
	s.install(shop(""))
	quota := manifest.New("v1.ResourceQuota", "full", "hard: {count/deployments.apps: 1}")
	s.install(quota)
	s.send("PATCH", s.path(quota)+"/status", "application/merge-patch+json",
		manifest.Fields("status: {hard: {count/deployments.apps: 1}, used: {count/deployments.apps: 1}}")).code(200)
	expect.Eventually(t, "the quota", func() error {
		if reply := s.try(application("b", "{name: %s, type: shop}", unique("b"))); !containsAll(reply.String(), []string{"exceeded quota"}) {
			return fmt.Errorf("there is no warning: %s", reply.Reply)
		}
		return nil
	})
	s.update(shop("replicas: 2")).clean()

	_, err := cluster.Kubectl.Run(t.Context(), "", "create", "rolebinding", "vela", "--clusterrole=oam:kubevela-user", "--user=vera", "--namespace", s.namespace)
	expect.NoError(t, err)
	limited := s.through(controlplane.WithCertificate(cluster.Admin, cluster.ClientCA.IssueClient("vera")))
	another := application("c", "{name: c, type: shop}")
	expect.Eventually(t, "the role", func() error { return limited.try(another).is(201) })
	limited.try(another).warns("would deny the Deployment c").hides("full", "used")
}

func TestADefinitionsNewDefaultDoesNotKeepAUserFromStatingTheOldOne(t *testing.T) {
	s := newScene(t).withShop()
	s.install(shop(""))
	s.send("PATCH", s.path(shop(""))+"/status", "application/merge-patch+json", manifest.Fields(
		"status: {status: running, observedGeneration: 1, appliedResources: [{apiVersion: apps/v1, kind: Deployment, name: web}]}")).code(200)
	s.update(cueDefinition("ComponentDefinition", "shop", "workload: {},", strings.Replace(shopTemplate, `app: *"web"`, `app: *"newer"`, 1))).code(200)
	s.update(shop("app: web")).code(200)
}

func TestATraitThatWaitsForAValueIsNotJudgedWithoutIt(t *testing.T) {
	s := newScene(t)
	s.install(schematic("web"), manifest.New(manifest.TraitDefinition, "expose", "definitionRef: {name: services}"))
	const from = "from: {component: first, fieldPath: .metadata.name}"
	for _, instance := range []string{
		"parameterValues: [{name: greeting, " + from + "}], traits: [{name: expose, properties: [{name: type, value: ExternalName}, {name: externalName, fromParam: greeting}]}]",
		"traits: [{name: volume-mounter, properties: [{name: storageClass, value: fast}, {name: volumeName, " + from + "}]}]",
	} {
		s.try(manifest.New(manifest.OlderConfiguration, "shop", "components: [{componentName: web, instanceName: first}, {componentName: web, instanceName: second, %s}]", instance)).code(201)
	}
}

func TestAConfigurationIsJudgedByItsObjects(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		properties := p.traitPath(0) + ".properties."
		s.try(p.withTraits("name: ingress, properties: {hostname: 10.0.0.1}")).
			refuses(properties+"hostname", "must be a DNS name", "(in the Ingress front-ingress at spec.rules[0].host)")
		s.try(p.withTraits("name: auto-scaler, properties: {minimum: 5, maximum: 2}")).
			refuses(properties+"maximum", "below its minimum")
		s.try(p.withTraits("name: volume-mounter, properties: {volumeName: data, storageClass: fast}")).
			refuses(properties+"volumeName", `no container of the component has a volume "data"`)
	})
}

func TestAFaultOfAnEmbeddedWorkloadPointsAtWhereItWasWritten(t *testing.T) {
	s := newScene(t)
	scaled := deployment("web", "replicas: 1")
	scaled["spec"].(object)["parameters"] = []object{manifest.Fields("name: count, fieldPaths: [spec.replicas]")}
	component := func(name, metadata, container string) object {
		return manifest.New(manifest.Component, name, `workload: {apiVersion: apps/v1, kind: Deployment, metadata: {%s}, spec: {selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web, %s}]}}}}`, metadata, container)
	}
	s.install(definition(manifest.WorkloadDefinition, "deployments.apps"), scaled, component("named", "name: fixed", ""),
		component("far", "", "ports: [{containerPort: 80800}]"), component("twice", "", "env: [{name: A, value: a}, {name: A, value: b}]"))
	with := func(instances string) answer {
		return s.try(manifest.New(manifest.NewerConfiguration, "shop", "variables: [{name: few, value: '-3'}], components: [%s]", instances))
	}
	with("{componentName: web, parameterValues: [{name: count, value: -1}]}").refuses("spec.components[0].parameterValues[0].value", "greater than or equal to 0")
	with("{componentName: web, parameterValues: [{name: count, value: '[fromVariable(few)]'}]}").refuses("spec.components[0].parameterValues[0].value", "-3")
	with("{componentName: far}").refuses("spec.components[0].componentName", `in component "far" at spec.workload.spec.template.spec.containers[0].ports[0].containerPort`)
	with("{componentName: twice}").refuses("spec.components[0].componentName", "env[1].name", `repeats the key of item 0 (name "A")`)
	with("{componentName: named}, {componentName: named, instanceName: again}").refuses("spec.components[1]", "already has a Deployment fixed")
}

var requestCount = regexp.MustCompile(`(?m)^apiserver_request_total\{([^}]*)\} (\d+)$`)

// requestsTo counts kube-apiserver's requests whose labels have all the parts.
func (s scene) requestsTo(parts ...string) (total int) {
	for _, found := range requestCount.FindAllStringSubmatch(string(s.send("GET", "/metrics", "", nil).Body), -1) {
		if count, _ := strconv.Atoi(found[2]); containsAll(found[1], parts) {
			total += count
		}
	}
	return total
}

// This test is not parallel, because it counts all requests to the cluster.
func TestOnlyNewContentCostsARequest(t *testing.T) {
	s := scene{t: t}.through(cluster.Admin).neighbour("").withShop()
	s.install(schematic("web"))
	two := func(image string) object {
		return application("a", "{name: web, type: shop, properties: {image: %s}}, {name: other, type: shop}", image)
	}
	dryRuns := func() int { return s.requestsTo(`dry_run="All"`, `resource="deployments"`) }
	before := dryRuns()
	s.try(two("first")).clean()
	s.create(two("first")).clean()
	expect.Equal(t, "dry runs for a dry run and its write", dryRuns()-before, 2)
	s.update(two("second")).clean()
	expect.Equal(t, "dry runs after one object has changed", dryRuns()-before, 3)

	warned := using("shop", "auto-scaler", "stray: 1")
	others := func() int {
		return dryRuns() + s.requestsTo(`resource="namespaces"`, `verb="GET"`) + s.requestsTo(`subresource="openapi/v3`) + s.requestsTo("selfsubjectaccessreviews")
	}
	s.post(warned, "?dryRun=All").warns("stray")
	before = others()
	const writes = 30
	for range writes {
		s.post(warned, "?dryRun=All").warns("stray")
	}
	// A cached answer may expire meanwhile.
	if added := others() - before; added > writes/6 {
		t.Errorf("%d writes that warn made %d requests", writes, added)
	}
}
