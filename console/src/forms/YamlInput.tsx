// A value that is edited as YAML.
import { lazy, type ReactNode, Suspense, use, useMemo, useState } from "react";
import type { Json } from "../api/resources";
import { Loading } from "../ui";
import { fromYaml, toYaml, YamlError } from "../yaml/text";
import { areEqual, type Path } from "./paths";
import { type RootReader, RootReaderContext, UnparsedContext } from "./unparsed";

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
  /** The value for which the text stands. Any other value has come from elsewhere, and replaces the text. */
  value: Json | undefined;
  error?: YamlError;
}

function read(text: string, blank: Json | undefined, reader: RootReader | undefined): Json | undefined {
  const isBlank = text.split("\n").every((line) => /^\s*(#|$)/.test(line));
  const parsed = isBlank ? blank : fromYaml(text);
  return reader ? reader(parsed) : parsed;
}

function errorIn(text: string, reader: RootReader | undefined): YamlError | undefined {
  try {
    read(text, undefined, reader);
    return undefined;
  } catch (thrown) {
    return thrown instanceof YamlError ? thrown : undefined;
  }
}

export function YamlInput({ value, onChange, label, path = [], blank }: Props): ReactNode {
  const unparsed = use(UnparsedContext);
  const rootReader = use(RootReaderContext);
  const reader = path.length === 0 ? rootReader : undefined;
  const keptText = unparsed?.get(path);
  const keptError = useMemo(() => (keptText === undefined ? undefined : errorIn(keptText, reader)), [keptText, reader]);
  const [typed, setTyped] = useState<Draft>();
  const draft = typed && areEqual(typed.value, value) ? typed : undefined;
  const text = useMemo(() => keptText ?? draft?.text ?? toYaml(value), [keptText, draft, value]);
  const error = keptError ?? draft?.error;
  const marks = useMemo(() => (error ? [{ line: error.line, message: error.reason }] : []), [error]);

  function change(newText: string): void {
    try {
      const parsed = read(newText, blank, reader);
      setTyped({ text: newText, value: parsed });
      unparsed?.move([{ from: path }]);
      onChange(parsed);
    } catch (thrown) {
      if (!(thrown instanceof YamlError)) throw thrown;
      setTyped(unparsed ? undefined : { text: newText, value, error: thrown });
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
