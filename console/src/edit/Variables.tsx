import type { ReactNode } from "react";
import { type Path, valueAt } from "./document";
import { useEditing } from "./editing";
import { Section, TextField } from "./fields";
import { Fields } from "./Properties";
import { Rows } from "./Rows";

const ANY_VALUE = { type: "object", properties: { value: { title: "Value" } }, required: ["value"] };

/** A text also stands for a number or a boolean, so only a value that was written otherwise needs another field. */
function VariableValue({ path }: { path: Path }): ReactNode {
  const value = valueAt(useEditing().manifest, [...path, "value"]);
  if (typeof value === "string") {
    return <TextField path={[...path, "value"]} label="Value" isRequired />;
  }
  return <Fields path={path} label="Value" schema={ANY_VALUE} />;
}

export function Variables(): ReactNode {
  return (
    <Section title="Variables" hint="Write [fromVariable(NAME)] as the value of a parameter or a property to use one.">
      <Rows path={["spec", "variables"]} noun="variable" blank={{ name: "", value: "" }}>
        {(path) => (
          <>
            <TextField path={[...path, "name"]} label="Name" isRequired />
            <VariableValue path={path} />
          </>
        )}
      </Rows>
    </Section>
  );
}
