package applications

import (
	"fmt"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// configStep returns a step that makes one call of vela/config. `more` has further fields of the step.
func configStep(name, do, with string, more ...string) string {
	return fmt.Sprintf("{name: %s, type: config, properties: {do: %s, with: {%s}}, %s}", name, do, with, strings.Join(more, ", "))
}

// configFlow returns the spec of an Application that has only these steps.
func configFlow(steps ...string) string {
	return "components: [], workflow: {steps: [" + strings.Join(steps, ", ") + "]}"
}

func TestConfigsAreCreatedReadListedAndDeleted(t *testing.T) {
	m := newTeam(t, "configs")
	m.apply("setup", configFlow(
		configStep("plain", "create", "name: plain, config: {color: red}"),
		configStep("mirror", "create", "name: near, template: mirror, config: {host: near.test}"),
		configStep("read", "read", "name: plain", "outputs: [{name: color, valueFrom: call.$returns.config.color}]"),
		configStep("list", "list", "template: mirror", "outputs: [{name: host, valueFrom: 'call.$returns.configs[0].config.host'}]"),
		"{name: color, type: note, inputs: [{from: color, parameterKey: text}]}",
		"{name: host, type: note, inputs: [{from: host, parameterKey: text}]}",
	))
	m.reaches("setup", "running")
	expect.Equal(t, "the texts", m.field("configmaps color host near-host", ".items[*].data.text"), "red near.test near.test")
	m.prints("get secret near --output=go-template={{.type}},{{.data.address|base64decode}}", "/mirror,near.test:443")

	m.apply("cleanup", configFlow(
		configStep("create", "create", "name: far, template: mirror, config: {host: far.test}"),
		configStep("delete", "delete", "name: far"),
		configStep("again", "delete", "name: far"),
	))
	m.reaches("cleanup", "running", "there was no Secret configs/far to delete")
	expect.Equal(t, "whether anything is left", m.exists("secret/far configmap/far-host"), false)
}

func TestConfigCallsSayWhatTheyRefuse(t *testing.T) {
	m := newTeam(t, "config-refusals")
	m.kubectl("create secret generic other --from-literal=a=b")
	m.put(`{apiVersion: v1, kind: Secret, metadata: {name: planted, labels: {config.oam.dev/catalog: velacore-config}},
  stringData: {objects-reference: '[{"apiVersion": "v1", "kind": "Secret", "name": "other"}]'}}`)
	always := "if: always"
	m.apply("setup", configFlow(
		configStep("create", "create", "name: key, template: password, config: {word: sesame}"),
		configStep("sensitive", "read", "name: key"),
		configStep("change", "create", "name: key, config: {}", always),
		configStep("overwrite", "create", "name: other, config: {}", always),
		configStep("planted", "delete", "name: planted", always),
		configStep("invalid", "create", "name: a, template: mirror, config: {host: a/b}", always),
		configStep("incomplete", "create", "name: b, template: mirror, config: {}", always),
		configStep("foreign", "create", "name: c, template: config-refusals/own, config: {}", always),
	))
	m.reaches("setup", "workflowFailed", "is a sensitive config", "of another template", "other is not a config",
		"lacks the annotation", "a host has no path", "host: a value is needed", "is not in a platform namespace")
	expect.Equal(t, "the Secrets", m.field("secrets", ".items[*].metadata.name"), "key other planted")
}

func TestConfigsTakeTheRightsToTheirSecrets(t *testing.T) {
	m := newTeam(t, "config-rights")
	m.apply("setup", configFlow(configStep("create", "create", "name: plain, config: {color: red}")))
	m.reaches("setup", "running")
	ann := m.as("ann")
	ann.apply("attempts", "components: [], workflow: {mode: {steps: DAG}, steps: ["+strings.Join([]string{
		configStep("create", "create", "name: new, config: {}"),
		configStep("read", "read", "name: plain"),
		configStep("list", "list", "template: mirror"),
		configStep("delete", "delete", "name: plain"),
	}, ", ")+"]}")
	m.steps("attempts", "create=failed read=failed list=failed delete=failed")
	m.prints("get application attempts --output=jsonpath={.status}", "ann may not get secrets plain", "ann may not list secrets")
	expect.Equal(t, "the Secrets", m.field("secrets", ".items[*].metadata.name"), "plain")
}

func TestEndpointsAreCollectedWithinTheWritersRights(t *testing.T) {
	m := newTeam(t, "endpoints")
	m.apply("front", `components: [{name: door, type: object, properties: {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {
  tls: [{hosts: [shop.test]}],
  rules: [{host: shop.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}}]`)
	m.reaches("front", "running")
	ofFront := configFlow("{name: of-front, type: endpoints, properties: {name: front}}")
	m.apply("reader", ofFront)
	m.becomes("configmap/of-front", ".data.text", "door=https://shop.test:443")

	// The role lets Ann make her Service and her notes, and read no Ingress.
	ann := m.as("ann")
	m.kubectl("create role services --verb=get,create --resource=services,configmaps")
	m.kubectl("create rolebinding services --role=services --user=ann")
	ann.prints("auth can-i create services", "yes")
	ann.apply("shop", `components: [{name: web, type: object, properties: {apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}}],
  workflow: {steps: [{name: web, type: apply-component, properties: {component: web}}, {name: all, type: endpoints},
  {name: filtered, type: endpoints, properties: {filter: {components: [absent]}}}]}`)
	m.reaches("shop", "running")
	expect.Equal(t, "the endpoints", m.field("configmap/all", ".data.text"), "web=http://web.endpoints:80")
	expect.Equal(t, "the filtered endpoints", m.field("configmap/filtered", ".data.text"), "")
	ann.apply("curious", ofFront)
	m.prints("get application curious --output=jsonpath={.status}", "ann may not get ingresses.networking.k8s.io door")
}
