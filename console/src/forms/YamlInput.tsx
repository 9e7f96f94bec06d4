// A value that is edited as YAML.
import { lazy, type ReactNode, Suspense, use, useMemo, useState } from "react";
import type { Json } from "../api/resources";
import { Loading } from "../ui";
import { fromYaml, toYaml, YamlError } from "../yaml/text";
import type { Path } from "./paths";
import { UnparsedContext } from "./unparsed";

const YamlEditor = lazy(() => import("../yaml/YamlEditor"));

interface Props {
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
  label: string;
  path?: Path;
  /** The value of a text without content, for an item or an entry, which cannot be unset. */
  blank?: Json;
}

interface Draft {
  text: string;
  /** The value for which the text stands, as JSON. Any other value has come from elsewhere, and replaces the text. */
  json: string | undefined;
  error?: YamlError;
}

function errorIn(text: string): YamlError | undefined {
  try {
    fromYaml(text);
    return undefined;
  } catch (thrown) {
    return thrown instanceof YamlError ? thrown : undefined;
  }
}

export function YamlInput({ value, onChange, label, path = [], blank }: Props): ReactNode {
  const unparsed = use(UnparsedContext);
  const keptText = unparsed?.get(path);
  const keptError = useMemo(() => (keptText === undefined ? undefined : errorIn(keptText)), [keptText]);
  const [typed, setTyped] = useState<Draft>();
  const json = useMemo(() => JSON.stringify(value), [value]);
  const draft = typed?.json === json ? typed : undefined;
  const text = useMemo(() => keptText ?? draft?.text ?? toYaml(value), [keptText, draft, value]);
  const error = keptError ?? draft?.error;
  const marks = useMemo(() => (error ? [{ line: error.line, message: error.reason }] : []), [error]);

  function change(newText: string): void {
    try {
      const isBlank = newText.split("\n").every((line) => /^\s*(#|$)/.test(line));
      const parsed = isBlank ? blank : fromYaml(newText);
      setTyped({ text: newText, json: JSON.stringify(parsed) });
      unparsed?.set(path, undefined);
      onChange(parsed);
    } catch (thrown) {
      if (!(thrown instanceof YamlError)) throw thrown;
      setTyped(unparsed ? undefined : { text: newText, json, error: thrown });
      unparsed?.set(path, newText);
    }
  }

  return (
    <div className="form-yaml">
      <Suspense fallback={<Loading what="the editor" />}>
        <YamlEditor text={text} onChange={change} label={label} marks={marks} />
      </Suspense>
      {error && (
        <p className="form-fault" role="status">
          {error.message}. Until this is mended, the field keeps its last valid value.
        </p>
      )}
    </div>
  );
}
