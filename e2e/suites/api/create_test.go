package api

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestCreateSetsSystemFields(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		const past = "2001-01-01T00:00:00Z"
		sent := c.manifest("web").
			with("metadata.uid", "chosen").
			with("metadata.generation", 7).
			with("metadata.creationTimestamp", past).
			with("metadata.deletionTimestamp", past).
			with("status.observedGeneration", 7)
		created := c.create(sent).expect(201)
		hasFields(t, created, map[string]string{
			"apiVersion": c.apiVersion(), "kind": c.kind, "metadata.namespace": c.namespace,
			"metadata.generation": "1", "metadata.deletionTimestamp": "", "status.observedGeneration": "",
		})
		for _, path := range []string{"metadata.uid", "metadata.creationTimestamp", "metadata.resourceVersion"} {
			if value := created.text(path); value == "" || value == sent.text(path) {
				t.Errorf("%s is %q, want a value from the server", path, value)
			}
		}
		expect.Equal(t, "object read back", c.get("web").expect(200), created)
	})
}

func TestMissingAndDuplicateObjectsAreNamed(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		details := func(problem string) map[string]string {
			return map[string]string{
				"details.name": "web", "details.group": c.group, "details.kind": c.plural,
				"message": fmt.Sprintf(`%s.%s "web" %s`, c.plural, c.group, problem),
			}
		}
		hasFields(t, c.get("web").refused(404, "NotFound"), details("not found"))
		c.add("web")
		hasFields(t, c.create(c.manifest("web")).refused(409, "AlreadyExists"), details("already exists"))
	})
}

func TestCreateRefusesABodyAtOddsWithItsURL(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.create(c.manifest("web").with("metadata.namespace", "default")).refused(400, "BadRequest")
		c.create(c.manifest("web").with("apiVersion", c.group+"/v9")).refused(400, "BadRequest")
		c.send(http.MethodPost, c.url(), jsonType, `{"metadata":`).refused(400, "BadRequest")
		sameStrings(t, "stored objects", c.list().expect(200).names())
	})
}

func TestCreateValidatesMetadata(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		for field, manifest := range map[string]object{
			"metadata.name":            c.manifest("Not_A_Name"),
			"metadata.labels":          c.manifest("web").with("metadata.labels.tier", "no spaces"),
			"metadata.annotations":     c.manifest("web").with("metadata.annotations.big", strings.Repeat("x", 257<<10)),
			"metadata.finalizers":      c.manifest("web").with("metadata.finalizers", []string{"no spaces"}),
			"metadata.ownerReferences": c.manifest("web").with("metadata.ownerReferences", []object{{"apiVersion": "v1", "kind": "Pod", "name": "p"}}),
		} {
			status := c.create(manifest).refused(422, "Invalid")
			contains(t, status.text("details.causes.0.field"), field)
			expect.Equal(t, "kind in the details", status.text("details.kind"), c.kind)
		}
		contains(t, c.create(c.manifest("")).refused(422, "Invalid").text("message"), "name or generateName is required")
	})
}

func TestGenerateName(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		generate := func(prefix string) string {
			return c.create(c.manifest("").with("metadata.generateName", prefix)).expect(201).name()
		}
		first, second, long := generate("web-"), generate("web-"), generate(strings.Repeat("a", 70))
		if !regexp.MustCompile(`^web-[a-z0-9]{5}$`).MatchString(first) {
			t.Errorf("generated %q, want web- and five characters", first)
		}
		expect.Equal(t, "length of a name from a long prefix", len(long), 63)
		sameStrings(t, "stored objects", c.list().expect(200).names(), first, second, long)
	})
}

func TestBodyFormats(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		body := fmt.Sprintf(`
apiVersion: %s
kind: %s
metadata: {name: web}
spec:
  workload:
    apiVersion: example.test/v1
    kind: Widget
    spec: {size: 9007199254740993, note: "é ✓"}
  parameters:
    - {name: size, fieldPaths: [spec.size], required: Y}
`, c.apiVersion(), c.kind)
		c.send(http.MethodPost, c.url(), "text/plain", body).refused(415, "UnsupportedMediaType")
		c.send(http.MethodPost, c.url(), "application/yaml", body).expect(201)
		hasFields(t, c.get("web").expect(200), map[string]string{
			"spec.workload.spec.size":    "9007199254740993",
			"spec.workload.spec.note":    "é ✓",
			"spec.parameters.0.required": "true",
		})
	})
}

func TestFieldValidation(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		misspelt := func(name string) object { return c.manifest(name).with("spec.paramters", "x") }

		status := c.create(misspelt("strict"), "fieldValidation=Strict").refused(400, "BadRequest")
		contains(t, status.text("message"), `unknown field "spec.paramters"`)

		status = c.create(c.manifest("empty").with("metadata.lables", object{}), "fieldValidation=Strict").refused(400, "BadRequest")
		contains(t, status.text("message"), `unknown field "metadata.lables"`)

		warned := c.create(misspelt("warned"))
		contains(t, warned.warnings(), `299 - "unknown field \"spec.paramters\""`)
		hasFields(t, warned.expect(201), map[string]string{"spec.paramters": ""})

		ignored := c.create(misspelt("ignored"), "fieldValidation=Ignore")
		expect.Equal(t, "warning under Ignore", strings.Contains(ignored.warnings(), "paramters"), false)
		hasFields(t, ignored.expect(201), map[string]string{"spec.paramters": ""})

		c.update("warned?fieldValidation=Strict", warned.expect(201).with("spec.paramters", "x")).refused(400, "BadRequest")
		status = c.merge("warned?fieldValidation=Strict", `{"spec":{"paramters":"x"}}`).refused(422, "Invalid")
		contains(t, status.text("message"), "spec.paramters")

		c.create(c.manifest("web"), "fieldValidation=Loose").refused(422, "Invalid")
		sameStrings(t, "stored objects", c.list().expect(200).names(), "warned", "ignored")
	})
}

func TestFieldValidationSeesDuplicateKeys(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		body := strings.Replace(c.manifest("second").json(), `"name":`, `"name":"first","name":`, 1)
		status := c.send(http.MethodPost, c.url("fieldValidation=Strict"), jsonType, body).refused(400, "BadRequest")
		contains(t, status.text("message"), `duplicate field "metadata.name"`)

		warned := c.send(http.MethodPost, c.url(), jsonType, body)
		contains(t, warned.warnings(), `duplicate field \"metadata.name\"`)
		expect.Equal(t, "name", warned.expect(201).name(), "second")
	})
}

func TestDryRunChecksEverythingAndStoresNothing(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		stored := c.add("web")
		changes := c.watchFromNow()

		expect.Equal(t, "name", c.create(c.manifest("other"), "dryRun=All").expect(201).name(), "other")
		resized := map[string]string{"spec.workload.spec.size": "2", "metadata.generation": "2"}
		hasFields(t, c.update("web?dryRun=All", stored.with("spec.workload.spec.size", 2)).expect(200), resized)
		hasFields(t, c.merge("web?dryRun=All", `{"spec":{"workload":{"spec":{"size":2}}}}`).expect(200), resized)
		c.delete("web?dryRun=All").expect(200)
		c.deleteWith("web", object{"dryRun": []string{"All"}}).expect(200)
		c.deleteAll("dryRun=All").expect(200)

		c.create(c.manifest("web"), "dryRun=All").refused(409, "AlreadyExists")
		c.update("web?dryRun=All", stored.with("metadata.resourceVersion", "1")).refused(409, "Conflict")
		c.delete("other?dryRun=All").refused(404, "NotFound")
		c.create(c.manifest("other"), "dryRun=Some").refused(422, "Invalid")

		expect.Equal(t, "stored object", c.get("web").expect(200), stored)
		c.add("marker")
		changes.expect("ADDED marker")
	})
}
