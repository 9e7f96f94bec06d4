import assert from "node:assert/strict";
import { test } from "node:test";
import { parseAllDocuments } from "yaml";
import { localComponentFaults } from "../../src/edit/checks";
import {
  COMPONENTS,
  changesOnlyComponents,
  componentDraftOf,
  leftOutComponents,
  withoutComponent,
  withWrittenComponents,
} from "../../src/edit/componentDrafts";
import { withField } from "../../src/edit/document";
import { fileOf } from "../../src/edit/draftFile";
import { componentTextError, withComponentText } from "../../src/edit/yamlText";
import { toYaml } from "../../src/yaml/text";

const opened = (name) =>
  componentDraftOf({ apiVersion: "core.oam.dev/v1alpha2", kind: "Component", metadata: { name, namespace: "team" } });
const changed = (name) => ({ ...opened(name), manifest: { ...opened(name).manifest, spec: {} } });
const instances = [{ componentName: "web" }, { componentName: "db" }, { revisionName: "pinned-v1" }];
const manifest = { metadata: { namespace: "team" }, spec: { components: instances } };
const components = [changed("web"), opened("db"), changed("pinned"), changed("unused")];

test("a component is written only if it has changed and an instance runs it", () => {
  assert.deepEqual(withWrittenComponents({ manifest, components }).components, [components[0]]);
  const moved = withField(manifest, ["metadata", "namespace"], "other");
  assert.deepEqual(withWrittenComponents({ manifest: moved, components }).components, []);
  assert.equal(changesOnlyComponents({ base: { manifest }, manifest, components }), true);
  assert.equal(changesOnlyComponents({ base: { manifest }, manifest, components: components.slice(1) }), false);
  assert.equal(changesOnlyComponents({ manifest, components }), false);
});

test("edits that are not written are named, even those that do not parse", () => {
  const all = [...components, opened("idle"), { ...opened("broken"), text: "[" }];
  assert.deepEqual(leftOutComponents({ manifest, components: all }), [
    "Component pinned",
    "Component unused",
    "Component broken",
  ]);
});

test("a discarded component takes only its own unparsed texts along", () => {
  const unparsed = { [`${COMPONENTS}[0].spec`]: "first", [`${COMPONENTS}[1].spec`]: "second" };
  const left = withoutComponent({ manifest, components, unparsed }, 0);
  assert.deepEqual(left.unparsed, { [`${COMPONENTS}[0].spec`]: "second" });
  assert.deepEqual(left.components, components.slice(1));
});

test("a component's YAML cannot make it another object, nor round a number", () => {
  const web = opened("web");
  for (const path of [["apiVersion"], ["kind"], ["metadata", "name"], ["metadata", "namespace"]]) {
    const typed = withComponentText(web, toYaml(withField(web.manifest, path, "other")));
    assert.equal(typed.manifest, web.manifest);
    assert.match(componentTextError(typed).message, /has to stay/);
  }
  const typed = withComponentText(web, `${toYaml(web.manifest)}spec: {a: 1}`);
  assert.deepEqual([typed.manifest.spec, componentTextError(typed)], [{ a: 1 }, undefined]);
  assert.deepEqual(localComponentFaults({ ...web.manifest, spec: { id: 2 ** 53 } })[0].path, ["spec", "id"]);
});

test("a component's YAML may leave out its namespace, as a file does", () => {
  const web = opened("web");
  const typed = withComponentText(web, toYaml({ ...web.manifest, metadata: { name: "web" }, spec: {} }));
  assert.deepEqual([typed.manifest, componentTextError(typed)], [changed("web").manifest, undefined]);
});

test("a download has a new component in the configuration's namespace, and all lines of its last text", () => {
  const spec = { script: "run\n\n" };
  const web = { manifest: { kind: "Component", metadata: { name: "web" }, spec } };
  const file = fileOf({ manifest, components: [web, changed("unused")] }, true);
  assert.deepEqual(
    parseAllDocuments(file).map((document) => document.toJS()),
    [{ kind: "Component", metadata: { name: "web", namespace: "team" }, spec }, manifest],
  );
});
