package catalog

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	openapiv3 "github.com/google/gnostic-models/openapiv3"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/openapi3"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/util/proto"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

var (
	seed    = flag.Uint64("seed", 1, "seeds the random schemas and names")
	schemas = flag.Int("schemas", 40, "how many random schemas to install")

	catalogVersion = schema.GroupVersion{Group: controlplane.CatalogGroup, Version: controlplane.CatalogVersion}
)

func TestAnySchemaAndNameLeaveTheClusterHealthy(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(*seed, 0))}
	installed := map[string]object{"oddities": everyOddity(), "doubling": doubling()}
	for len(installed) < *schemas+2 {
		installed[g.name()] = g.document()
	}
	for _, name := range slices.Sorted(maps.Keys(installed)) {
		installTrait(t, "oam-system", name, installed[name])
	}
	installTrait(t, "oam-system", "zz-last", withField("lastField"))
	waitForDiscovery(t, "trait-zz-last", true)
	var served metav1.APIResourceList
	expect.NoError(t, json.Unmarshal(get(t, cluster.Admin, root).Body, &served))
	resources := slices.DeleteFunc(served.APIResources, func(each metav1.APIResource) bool { return !each.Namespaced })
	expect.Equal(t, "resources", len(resources), len(resourceNames(t)))

	expect.Eventually(t, "the cluster's OpenAPI v2", func() error {
		if !strings.Contains(string(get(t, cluster.Admin, "/openapi/v2").Body), "TraitZzLastUse") {
			return fmt.Errorf("it lacks the last trait")
		}
		return nil
	})
	for route, config := range map[string]*rest.Config{"merged": cluster.Admin, "direct": cluster.DirectAdmin(cluster.Server)} {
		t.Run("v2/"+route, func(t *testing.T) { checkV2(t, config, resources) })
	}
	t.Run("v3", checkV3)
	t.Run("explain", func(t *testing.T) {
		names := resourceNames(t)
		for index, name := range slices.Sorted(maps.Keys(installed)) {
			if index%4 == 0 || name == "oddities" || name == "doubling" {
				expect.NoError(t, expect.Lacking(kubectl(t, "explain", names["oam-system/"+name]+".spec", "--recursive"), "FIELD: spec"))
			}
		}
		expect.NoError(t, expect.Lacking(kubectl(t, "explain", "deployment.spec", "--output=plaintext-openapiv2"), "replicas"))
	})
	t.Run("policies", func(t *testing.T) {
		// The type checker looks at no more than ten kinds for one policy.
		for some := range slices.Chunk(resources, 10) {
			checkPolicy(t, some)
		}
	})
	t.Run("namespace deletion", func(t *testing.T) {
		kubectl(t, "create", "namespace", "doomed")
		kubectl(t, "create", "--namespace=doomed", "--filename=testdata/application.yaml")
		kubectl(t, "delete", "namespace", "doomed")
		expect.Equal(t, "uses left", len(list(t, cluster.Admin, root+"/namespaces/doomed/trait-throttle").Items), 0)
	})
	select {
	case <-cluster.ControllerManager.Exited():
		t.Errorf("kube-controller-manager exited\n%s", cluster.ControllerManager.LogTail())
	default:
	}
	for _, process := range []*controlplane.Process{cluster.ControllerManager, cluster.APIServer} {
		expect.Equal(t, process.Name+" panicked", strings.Contains(readFile(t, process.LogPath()), "Observed a panic"), false)
	}
}

// checkV2 runs the parsers behind kubectl and Argo CD, which reject the whole document over one definition.
func checkV2(t *testing.T, config *rest.Config, resources []metav1.APIResource) {
	var swagger spec.Swagger
	expect.NoError(t, json.Unmarshal(get(t, config, "/openapi/v2").Body, &swagger))
	document, err := discovery.NewDiscoveryClientForConfigOrDie(config).OpenAPISchema()
	expect.NoError(t, err)
	expect.Equal(t, "definitions in protobuf", len(document.Definitions.AdditionalProperties), len(swagger.Definitions))
	models, err := proto.NewOpenAPIData(document)
	expect.NoError(t, err)
	parser, err := managedfields.NewGVKParser(models, false)
	expect.NoError(t, err)
	for _, resource := range resources {
		model := parser.Type(catalogVersion.WithKind(resource.Kind))
		expect.Equal(t, "a model for "+resource.Kind, model != nil && model.IsValid(), true)
	}
}

func checkV3(t *testing.T) {
	document, err := openapi3.NewRoot(discovery.NewDiscoveryClientForConfigOrDie(cluster.Admin).OpenAPIV3()).GVSpec(catalogVersion)
	expect.NoError(t, err)
	converter, err := managedfields.NewTypeConverter(document.Components.Schemas, false)
	expect.NoError(t, err)
	_, err = converter.ObjectToTyped(&list(t, cluster.Admin, root+"/trait-throttle").Items[0])
	expect.NoError(t, err)

	raw := get(t, cluster.Admin, "/openapi/v3"+root).Body
	parsed, err := openapiv3.ParseDocument(raw)
	expect.NoError(t, err)
	_, err = proto.NewOpenAPIV3Data(parsed)
	expect.NoError(t, err)
	for _, boolean := range []string{`"additionalProperties":true`, `"additionalProperties":false`} {
		expect.Equal(t, boolean, strings.Contains(string(raw), boolean), false)
	}
}

// checkPolicy has kube-controller-manager type-check a mistake against each kind, which proves that it read the schema.
func checkPolicy(t *testing.T, resources []metav1.APIResource) {
	rule := admissionv1.Rule{APIGroups: []string{catalogVersion.Group}, APIVersions: []string{catalogVersion.Version}}
	var kinds []string
	for _, resource := range resources {
		rule.Resources = append(rule.Resources, resource.Name)
		kinds = append(kinds, "Kind="+resource.Kind+": ERROR")
	}
	policies := kubernetes.NewForConfigOrDie(cluster.Admin).AdmissionregistrationV1().ValidatingAdmissionPolicies()
	// A policy is checked once, perhaps with discovery that is out of date. Hence a new one for each try.
	expect.Eventually(t, "warnings about each kind", func() error {
		policy, err := policies.Create(t.Context(), &admissionv1.ValidatingAdmissionPolicy{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "catalog-"},
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
					RuleWithOperations: admissionv1.RuleWithOperations{Operations: []admissionv1.OperationType{admissionv1.Create}, Rule: rule},
				}}},
				Validations: []admissionv1.Validation{{Expression: "object.usedBy.misspelt == 'a'"}},
			},
		}, metav1.CreateOptions{})
		expect.NoError(t, err)
		name := policy.Name
		t.Cleanup(func() { expect.NoError(t, policies.Delete(context.Background(), name, metav1.DeleteOptions{})) })
		expect.Eventually(t, "the type checker", func() error {
			if policy, err = policies.Get(t.Context(), name, metav1.GetOptions{}); err == nil && policy.Status.TypeChecking == nil {
				return fmt.Errorf("%s is not checked yet\n%s", name, cluster.ControllerManager.LogTail())
			}
			return err
		})
		return expect.Lacking(fmt.Sprint(policy.Status.TypeChecking.ExpressionWarnings), kinds...)
	})
}
