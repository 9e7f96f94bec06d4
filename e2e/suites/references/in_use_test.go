package references

import (
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

// grant gives a user some verbs on an OAM resource, or on the named objects of it.
func (s scene) grant(user, verbs, resource, objectName string) {
	s.t.Helper()
	const rbac = "rbac.authorization.k8s.io/v1"
	name := unique("grant")
	s.install(
		manifest.Fields(`apiVersion: %s, kind: Role, metadata: {name: %s},
			rules: [{apiGroups: [core.oam.dev], resources: [%s], resourceNames: [%s], verbs: [%s]}]`, rbac, name, resource, objectName, verbs),
		manifest.Fields(`apiVersion: %s, kind: RoleBinding, metadata: {name: %s},
			roleRef: {kind: Role, name: %[2]s}, subjects: [{kind: User, name: %s}]`, rbac, name, user))
	review := manifest.New("authorization.k8s.io/v1.SubjectAccessReview", "",
		"user: %s, resourceAttributes: {verb: get, group: core.oam.dev, resource: %s, namespace: %s, name: %q}", user, resource, s.namespace, objectName)
	expect.Eventually(s.t, "the grant", func() error {
		if status := s.in("").create(review).object()["status"].(object); status["allowed"] != true {
			return fmt.Errorf("the review says %v", status)
		}
		return nil
	})
}

func (s scene) as(user string) scene {
	return s.through(controlplane.WithCertificate(cluster.Admin, cluster.ClientCA.IssueClient(user)))
}

func TestChangingOrDeletingWhatIsInUseNamesTheConfigurationsThatBreak(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		throttle, web := trait("throttle", "rate"), p.component("web")
		throttled, tuned := p.withTraits("name: throttle, properties: {rate: 1}"), p.web("parameterValues: [{name: port, value: 1}]")
		s.install(throttle, renamed(throttled, "throttled"), renamed(tuned, "tuned"))
		first, second := s.namespace+"/throttled", s.namespace+"/tuned"

		s.patch(throttle, "metadata: {labels: {tier: gold}}").clean()
		s.patch(throttle, "spec: {properties: %q}", `{"properties": {"rate": {"type": "number"}}}`).clean()
		s.patch(throttle, "spec: {properties: %q}", `{"properties": {"rate": {"minimum": 5}}}`).warns(first, "rate", "at least 5").hides(second)
		s.patch(throttle, "spec: %s", inline(s.t, throttle["spec"])).clean()
		s.delete(throttle).warns(first, `"throttle"`).hides(second)
		s.install(throttle)

		greeting := web["spec"].(object)["parameters"].([]any)[:1]
		s.patch(web, "spec: {parameters: %s}", inline(s.t, greeting)).warns(second, `"port"`).hides(first)
		s.delete(web).warns(first).warns(second)
	})
}

func TestDeletingAWorkloadTypeNamesTheConfigurationsOfItsComponents(t *testing.T) {
	s := newScene(t)
	cache := manifest.New(manifest.WorkloadType, "cache", "group: example.com, version: v1, names: {kind: Cache}")
	s.install(cache, manifest.New(manifest.Schematic, "web", "workloadType: example.com/v1.Cache"), pairings[0].web(""))
	s.delete(cache).warns(s.namespace+"/shop", "example.com/v1.Cache")
}

func TestAWarningNamesOnlyConfigurationsThatTheCallerMaySee(t *testing.T) {
	s := newScene(t)
	partly, closed := s.neighbour(""), s.neighbour("")
	name, user := unique("throttle"), unique("operator")
	throttle := trait(name, "rate")
	s.in(platform).install(throttle)
	s.install(schematic("web"), using("listed", name, "rate: 1"))
	// A hint would offer this tenant's own trait in place of the deleted one.
	partly.install(trait(name+"x", "rate"))
	partly.install(schematic("web"), using("shared", name, "rate: 1"), using("withheld", name, "rate: 1"))
	closed.install(schematic("web"), using("merger", name, "rate: 1"))
	s.in(platform).grant(user, "get, patch, delete", "traits", name)
	s.grant(user, "get, list", "applicationconfigurations", "")
	partly.grant(user, "get", "applicationconfigurations", "shared")

	operator := s.as(user).in(platform)
	changed := operator.patch(throttle, "spec: {properties: %q}", `{"properties": {"rate": {"maximum": 0}}}`)
	operator.patch(throttle, "spec: %s", inline(t, throttle["spec"])).clean()
	for _, reply := range []answer{changed, operator.delete(throttle)} {
		reply.warns(s.namespace+"/listed").warns(partly.namespace+"/shared").hides("withheld", name+"x", "merger", closed.namespace+"/")
	}
}

func TestNoMessageRevealsAnotherTenantsNames(t *testing.T) {
	s := newScene(t)
	s.neighbour("").install(trait("confidential", "rate"), schematic("confidential"), manifest.New(manifest.HealthScope, "confidential", ""),
		manifest.New(manifest.WorkloadType, "confidential", "group: example.com, version: v1, names: {kind: Confidential}"),
		manifest.New(manifest.ApplicationScope, "confidential", "type: example.com/v1.Confidential, allowComponentOverlap: true"),
		manifest.New(manifest.OlderConfiguration, "confidential", "scopes: [{name: confidential, type: example.com/v1.Confidential}]"))
	s = s.neighbour("strict")
	s.install(schematic("web"))

	// A near miss could get a hint, and a far one a list. The exact name is echoed, and must not resolve.
	for _, guess := range []string{"onfidental", "xyzzy", "onfidential"} {
		replies := []answer{
			s.try(manifest.New(manifest.Schematic, "guess", "workloadType: example.com/v1.C%s", guess)).refuses("spec.workloadType"),
			s.try(manifest.New(manifest.NewerConfiguration, "guess", `scopes: [{name: a, type: example.com/v1.C%[1]s}], components: [{componentName: c%[1]s},
				{componentName: web, traits: [{trait: {name: c%[1]s}}], applicationScopes: [c%[1]s],
					scopes: [{scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: c%[1]s}}]}]`, guess)).
				refuses("spec.scopes[0].type").
				refuses("spec.components[0].componentName").
				refuses("spec.components[1].traits[0].trait.name").
				refuses("spec.components[1].applicationScopes[0]").
				refuses("spec.components[1].scopes[0].scopeRef.name"),
		}
		for _, reply := range replies {
			if guess != "onfidential" {
				reply.hides("onfidential")
			}
		}
	}
}
