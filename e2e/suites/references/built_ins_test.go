package references

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
	"oam-apiserver/e2e/internal/manifest"
)

var builtIns = map[string][]string{
	manifest.WorkloadType: {"server", "singleton-server", "singleton-task", "singleton-worker", "task", "worker"},
	manifest.Trait: {
		"annotations", "auto-scaler", "disruption-budget", "env", "files", "http-route", "ingress", "init-container", "labels",
		"manual-scaler", "placement", "resources", "rollout", "schedule", "security-context", "service-account", "sidecar", "volume-mounter",
	},
	manifest.ApplicationScope:   {"health", "network", "resource-quota"},
	manifest.WorkloadDefinition: {"containerizedworkloads.core.oam.dev", "serviceinstances.packages.oam.dev"},
	manifest.TraitDefinition:    {"manualscalertraits.core.oam.dev"},
	manifest.ScopeDefinition:    {"healthscopes.core.oam.dev"},
}

// emptyStorage is the flag that gives a server a first start.
func emptyStorage() string {
	return "--etcd-prefix=/" + unique("fresh")
}

// definitions returns the names in the namespace by kind.
func (s scene) definitions() map[string][]string {
	s.t.Helper()
	found := map[string][]string{}
	for typeName := range builtIns {
		items, _ := s.send("GET", manifest.Collection(s.namespace, manifest.Typed(typeName)), "", nil).code(200).object()["items"].([]any)
		for _, item := range items {
			found[typeName] = append(found[typeName], manifest.Name(item.(object)))
		}
		slices.Sort(found[typeName])
	}
	return found
}

func TestReplicasThatStartTogetherEachHaveTheBuiltInsOnceReady(t *testing.T) {
	s := newScene(t).in(platform)
	flags := append(cluster.Etcd.Flags(), emptyStorage())
	servers, failures := make([]*controlplane.Server, 2), make([]error, 2)
	var group sync.WaitGroup
	for i := range servers {
		group.Go(func() {
			if servers[i], failures[i] = cluster.StartServer(t.Context(), flags...); failures[i] == nil {
				fixture.KillAfterTest(t, servers[i].Process)
			}
		})
	}
	group.Wait()
	expect.NoError(t, errors.Join(failures...))
	for _, server := range servers {
		if difference := cmp.Diff(builtIns, s.through(cluster.DirectAdmin(server)).definitions()); difference != "" {
			t.Error(difference)
		}
	}
}

func TestTheBuiltInsPassTheChecksThatAUsersDefinitionsDo(t *testing.T) {
	s := newScene(t)
	for typeName, names := range builtIns {
		for _, name := range names {
			copied := s.in(platform).get(manifest.New(typeName, name, "")).code(200).object()
			copied["metadata"] = object{"name": name}
			s.install(copied)
		}
	}
}

func TestARestartKeepsAnOperatorsEdit(t *testing.T) {
	s, server := newScene(t).replica(emptyStorage())
	ingress := trait("ingress", "edited")
	edited := s.in(platform).patch(ingress, "spec: %s", inline(t, ingress["spec"])).clean().object()
	server.Kill()
	expect.NoError(t, server.Start(t.Context()))

	s = s.through(cluster.DirectAdmin(server))
	if difference := cmp.Diff(edited, s.in(platform).get(ingress).object()); difference != "" {
		t.Error(difference)
	}
	s.install(schematic("web"))
	s.resolvesTo("ingress", "edited")
}

func TestAFlagLeavesTheBuiltInsOut(t *testing.T) {
	s, _ := newScene(t).replica(emptyStorage(), "--no-built-ins")
	for typeName, names := range s.in(platform).definitions() {
		if len(names) > 0 {
			t.Errorf("there are %s %v", typeName, names)
		}
	}
	s.create(schematic("web")).refuses("spec.workloadType", "core.oam.dev/v1alpha1.Server")
}

func TestAdmissionDoesNotKeepTheBuiltInsOut(t *testing.T) {
	t.Parallel()
	broken := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "out of order", http.StatusInternalServerError)
	}))
	t.Cleanup(broken.Close)
	bundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: broken.Certificate().Raw}))

	const (
		group    = "admissionregistration.k8s.io/v1"
		rules    = "[{apiGroups: [core.oam.dev], apiVersions: ['*'], operations: ['*'], resources: ['*']}]"
		selector = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}"
	)
	obstacles := map[string]func(namespace string) []object{
		"webhook": func(namespace string) []object {
			return []object{manifest.Fields(`apiVersion: %s, kind: MutatingWebhookConfiguration, metadata: {name: %s},
				webhooks: [{name: broken.example.com, clientConfig: {url: %q, caBundle: %q}, failurePolicy: Fail,
					sideEffects: None, admissionReviewVersions: [v1], rules: %s, `+selector+`}]`, group, namespace, broken.URL, bundle, rules, namespace)}
		},
		"policy": func(namespace string) []object {
			return []object{
				manifest.New(group+".ValidatingAdmissionPolicy", namespace,
					"validations: [{expression: 'false'}], matchConstraints: {resourceRules: %s, "+selector+"}", rules, namespace),
				manifest.New(group+".ValidatingAdmissionPolicyBinding", namespace, "policyName: %s, validationActions: [Deny]", namespace),
			}
		},
	}
	for name, obstacle := range obstacles {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.in("").install(obstacle(s.namespace)...)
			s, _ = s.replica(emptyStorage(), "--platform-namespaces="+s.namespace)
			if difference := cmp.Diff(builtIns, s.definitions()); difference != "" {
				t.Error(difference)
			}
			if reply := s.create(trait("throttle", "rate")); reply.Succeeded() || !strings.Contains(strings.ToLower(reply.Message), name) {
				t.Errorf("the %s does not stop a user's write: %s", name, reply.Reply)
			}
		})
	}
}
