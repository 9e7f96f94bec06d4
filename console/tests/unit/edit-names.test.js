import assert from "node:assert/strict";
import { test } from "node:test";
import { withField } from "../../src/edit/document";
import { newDraft } from "../../src/edit/draft";
import { withRenameCarried } from "../../src/edit/renames";
import { componentNameFor, withSuggestedName } from "../../src/edit/suggestedName";

const NAME = ["metadata", "name"];
const FIRST = ["spec", "components", 0, "name"];
const draftOf = (kind, spec) => ({ manifest: { kind, metadata: { name: "shop" }, spec }, components: [] });

/** Gives a field one value after another, as the form does. */
function typed(draft, path, ...values) {
  let old = draft;
  for (const value of values) {
    const edited = { ...old, manifest: withField(old.manifest, path, value) };
    old = withRenameCarried(old, withSuggestedName(old, edited));
  }
  return old;
}

test("the first component is named after the Application until its name is typed", () => {
  const firstName = ({ manifest }) => manifest.spec.components[0].name;
  const fresh = newDraft("application", "team", new URLSearchParams({ type: "webservice" }));
  assert.equal(firstName(typed(fresh, NAME, "s", "", "my.shop")), "my-shop");
  assert.equal(firstName(typed(typed(fresh, FIRST, "web"), NAME, "web", "webshop")), "web");
  const empty = newDraft("application", "team", new URLSearchParams());
  const added = typed(typed(empty, ["spec", "components"], [{ name: "worker", type: "worker" }]), NAME, "mail");
  assert.equal(firstName(added), "mail");
  assert.equal(componentNameFor(added.manifest, "task@v2", 1), "mail-task");
});

test("references follow a component through names that are empty, taken or referred to already", () => {
  const specFor = (name) => ({
    components: [{ name }, { name: "db" }, { name: "jobs", dependsOn: [name, "db", "db-"] }],
    policies: [{ type: "garbage-collect", properties: { rules: [{ selector: { componentNames: [name] } }] } }],
    workflow: {
      steps: [
        { name: "all", subSteps: [{ name: "one", type: "apply-component", properties: { component: name } }] },
        { name: "tell", type: "notify", properties: { component: "web" }, dependsOn: [name] },
      ],
    },
  });
  const renamed = typed(draftOf("Application", specFor("web")), FIRST, "w", "", "d", "db", "db-", "db-ui");
  assert.deepEqual(renamed.manifest.spec, specFor("db-ui"));
});

test("a step's dependents follow its name, but not a move", () => {
  const steps = [{ name: "a" }, { name: "b" }, { name: "c", dependsOn: ["a"] }];
  const draft = draftOf("Application", { workflow: { steps } });
  const path = ["spec", "workflow", "steps"];
  const dependencies = ({ manifest }) => manifest.spec.workflow.steps[2].dependsOn;
  assert.deepEqual(dependencies(typed(draft, [...path, 0, "name"], "z")), ["z"]);
  assert.deepEqual(dependencies(typed(draft, path, [steps[1], steps[0], steps[2]])), ["a"]);
});

test("references follow an instance, a scope and a variable", () => {
  const userOf = (instance, scope, variable) => ({
    componentName: "web",
    dependencies: [instance],
    applicationScopes: [scope],
    parameterValues: [
      { name: "api", from: { component: instance } },
      { name: "text", value: `[fromVariable(${variable})]` },
    ],
  });
  let draft = draftOf("ApplicationConfiguration", {
    components: [{ componentName: "api" }, userOf("api", "net", "hi")],
    scopes: [{ name: "net" }],
    variables: [{ name: "hi" }],
  });
  draft = typed(draft, ["spec", "components", 0, "instanceName"], "backend");
  draft = typed(draft, ["spec", "scopes", 0, "name"], "inner");
  draft = typed(draft, ["spec", "variables", 0, "name"], "hello");
  assert.deepEqual(draft.manifest.spec.components[1], userOf("backend", "inner", "hello"));
});
