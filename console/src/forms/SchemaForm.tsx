// A form for the values that a JSON Schema describes. It changes only what the user touches, and leaves it to the
// server to judge the result.
import { Component, type ReactNode, useMemo, useState } from "react";
import type { Json, JsonObject } from "../api/resources";
import { AllowanceContext, type Form, FormContext } from "./context";
import type { Descriptor } from "./descriptors";
import { type ImpliedObjects, withValue } from "./edits";
import { Field } from "./Field";
import type { Fault } from "./faults";
import { hintsOf } from "./hints";
import { Faults } from "./parts";
import type { Path } from "./paths";
import { registry } from "./registry";
import { settingAt } from "./shape";
import { YamlInput } from "./YamlInput";
import "./forms.css";

export type { Fault };

const FIELDS_AT_FIRST = 200;
const MAX_FAULTS = 200;
const MAX_DEPENDENCY_PATHS = 100;

export interface SchemaFormProps {
  schema: JsonObject;
  descriptors?: Descriptor[];
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
  /** Where pickers look for objects. */
  namespace: string;
  faults?: Fault[];
  /** Lets any scalar hold `[fromVariable(name)]`. */
  allowsVariables?: boolean;
  label: string;
  /** Where the value is in a larger document, so that a page can find the field of a path in that. */
  root?: Path;
}

/** Shows the fallback if a form cannot be rendered, so that the page and its edits remain. */
class Boundary extends Component<{ fallback: ReactNode; children: ReactNode }, { hasFailed: boolean }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError(): { hasFailed: boolean } {
    return { hasFailed: true };
  }

  override render(): ReactNode {
    return this.state.hasFailed ? this.props.fallback : this.props.children;
  }
}

/** Hundreds of fields may depend on one, which is looked up only once. */
function rememberedSettings(schema: JsonObject, value: Json | undefined): Form["settingAt"] {
  const known = new Map<string, ReturnType<Form["settingAt"]>>();
  return (path) => {
    const key = JSON.stringify(path);
    if (!known.has(key) && known.size < MAX_DEPENDENCY_PATHS) known.set(key, settingAt(schema, value, path));
    return known.get(key);
  };
}

export function SchemaForm(props: SchemaFormProps): ReactNode {
  const { schema, descriptors, value, onChange, namespace, allowsVariables = false, label } = props;
  const hints = useMemo(() => hintsOf(descriptors ?? []), [descriptors]);
  const [implied] = useState<ImpliedObjects>(() => new Map());
  const faults = props.faults?.slice(0, MAX_FAULTS) ?? [];
  const form: Form = {
    schema,
    hints,
    value,
    faults,
    namespace,
    allowsVariables,
    registry,
    set: (path, newValue) => onChange(withValue(value, path, newValue, implied)),
    settingAt: rememberedSettings(schema, value),
  };
  const fallback = (
    <div className="form-field" data-control="failed">
      <p className="form-description">No form can be made of this schema. Write the value as YAML.</p>
      <Faults faults={faults} path={[]} />
      <YamlInput value={value} onChange={onChange} label={`${label} as YAML`} />
    </div>
  );
  return (
    <fieldset className="schema-form" aria-label={label} data-root={JSON.stringify(props.root)}>
      <Boundary fallback={fallback}>
        <FormContext value={form}>
          <AllowanceContext value={FIELDS_AT_FIRST}>
            <Field schema={schema} path={[]} title={label} />
          </AllowanceContext>
        </FormContext>
      </Boundary>
    </fieldset>
  );
}
