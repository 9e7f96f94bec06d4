// A page that shows one form, status or editor, as `window.show` asks.
import { QueryClientProvider } from "@tanstack/react-query";
import { lazy, Suspense, useState } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { queryClient } from "../../src/api/queries";
import { takeTokenFromLink } from "../../src/api/token";
import "../../src/ui/theme.css";
import "../../src/ui/elements.css";
import { parseFormSchema } from "../../src/forms/capabilities";
import { SchemaForm } from "../../src/forms/SchemaForm";
import { StatusFields } from "../../src/forms/StatusFields";

const YamlEditor = lazy(() => import("../../src/yaml/YamlEditor"));
const YamlDiff = lazy(() => import("../../src/yaml/YamlDiff"));

function Subject({ schema, descriptors, status, editor, diff, namespace = "default", ...given }) {
  const [value, setValue] = useState(given.value);
  window.valueAsJson = JSON.stringify(value);
  if (status) return <StatusFields status={status} descriptors={descriptors.status} namespace={namespace} />;
  if (editor) return <YamlEditor {...editor} text={value} onChange={setValue} label="Manifest" />;
  if (diff) return <YamlDiff {...diff} label="Changes" />;
  const props = { schema, namespace, value, descriptors: descriptors.spec, onChange: setValue };
  return <SchemaForm {...given} {...props} label="Properties" />;
}

takeTokenFromLink();
const root = createRoot(document.getElementById("root"));
let shown = { key: 0 };

function render() {
  const { key, ...props } = shown;
  const page = (
    <QueryClientProvider client={queryClient}>
      <main className="card">
        <title>Forms</title>
        <Suspense>{key > 0 && <Subject key={key} {...props} />}</Suspense>
        <button type="button" className="visually-hidden">
          After
        </button>
      </main>
    </QueryClientProvider>
  );
  flushSync(() => root.render(page));
}

/** Takes JSON text, in which the schema and the descriptors are text again, as the server gives them. */
window.show = (text) => {
  const given = JSON.parse(text);
  shown = { ...given, ...parseFormSchema(given), key: shown.key + 1 };
  render();
};
window.showFaults = (faults) => {
  shown = { ...shown, faults };
  render();
};
render();
