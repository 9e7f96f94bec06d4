import assert from "node:assert/strict";
import { test } from "node:test";
import { componentDraftOf } from "../../src/edit/componentDrafts";
import { draftOf } from "../../src/edit/draft";
import { consentFor } from "../../src/edit/findings";
import { review } from "../../src/edit/review";
import { save } from "../../src/edit/save";

globalThis.sessionStorage = { getItem: () => "token" };

function objectOf(kind, name, spec) {
  return { apiVersion: "core.oam.dev/v1alpha2", kind, metadata: { name, namespace: "team", uid: name }, spec };
}

const component = objectOf("Component", "db", { workload: { type: "server" } });
const configuration = objectOf("ApplicationConfiguration", "shop", { components: [{ componentName: "db" }] });
const data = { apiVersion: "apps/v1", kind: "StatefulSet", name: "db" };

/** A draft that changes a component, and has the configuration retain its objects. */
function retainingDraft() {
  const { base, manifest } = draftOf(configuration);
  const metadata = { ...manifest.metadata, annotations: { "oam.dev/retention": "keep" } };
  const opened = componentDraftOf(component);
  const changed = { ...opened, manifest: { ...opened.manifest, spec: { workload: { type: "task" } } } };
  return { base, manifest: { ...manifest, metadata }, components: [changed] };
}

/** Answers in place of the console. `actions` has what a plan does to the data, with and without the retention. */
function serve(t, actions) {
  const written = [];
  t.mock.method(globalThis, "fetch", async (path, { method, body }) => {
    if (method === "GET") {
      return Response.json(path.endsWith("/db") ? component : configuration);
    }
    const sent = JSON.parse(body);
    if (path.startsWith("plan")) {
      const action = sent.objects.at(-1).metadata.annotations ? actions.atLast : actions.halfway;
      const changes = [{ action, object: data, application: { name: "shop" } }];
      return Response.json({ valid: true, complete: action !== undefined, changes, diagnostics: [] });
    }
    if (!path.includes("dryRun")) {
      written.push(sent.kind);
    }
    return Response.json(sent);
  });
  return written;
}

test("a deletion between the writes of a component and its configuration needs consent", async (t) => {
  const actions = { halfway: "delete", atLast: "retain" };
  serve(t, actions);
  const reviewed = await review("applicationconfiguration", retainingDraft());
  assert.deepEqual(reviewed.endangered, [data]);
  assert.equal(consentFor(reviewed), "Risk deleting 1 object while saving");
  actions.atLast = "delete";
  assert.equal(consentFor(await review("applicationconfiguration", retainingDraft())), "Delete 1 object");
});

test("a plan that is not complete between the writes needs consent, also if it was at the review", async (t) => {
  const actions = { halfway: "retain", atLast: "retain" };
  const written = serve(t, actions);
  const reviewed = await review("applicationconfiguration", retainingDraft());
  actions.halfway = undefined;
  const renewed = await save(reviewed, () => {});
  assert.deepEqual([consentFor(renewed), written], ["Save without a full plan", []]);
});

test("nothing is written if such a deletion has come up since the review", async (t) => {
  const actions = { halfway: "retain", atLast: "retain" };
  const written = serve(t, actions);
  const reviewed = await review("applicationconfiguration", retainingDraft());
  assert.equal(consentFor(reviewed), undefined);
  actions.halfway = "delete";
  const renewed = await save(reviewed, () => {});
  assert.deepEqual([renewed.isRenewed, renewed.endangered, written], [true, [data], []]);
  assert.deepEqual(await save(renewed, () => {}), { step: "saved" });
  assert.deepEqual(written, ["Component", "ApplicationConfiguration"]);
});
