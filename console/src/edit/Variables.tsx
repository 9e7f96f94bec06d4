import { type ReactNode, useState } from "react";
import { type Path, valueAt } from "./document";
import { useEditing } from "./editing";
import { Section, TextField } from "./fields";
import { Fields } from "./Properties";
import { Rows } from "./Rows";

const ANY_VALUE = { type: "object", properties: { value: { title: "Value" } }, required: ["value"] };

/** A text also stands for a number or a boolean, so only a value that was written otherwise needs another field. */
function VariableValue({ path }: { path: Path }): ReactNode {
  const { manifest, unparsed } = useEditing();
  const at = [...path, "value"];
  const isText = typeof valueAt(manifest, at) === "string" && unparsed.get(at) === undefined;
  // YAML stays in its editor, since a list or a map may be a string while it is typed.
  const [wasText] = useState(isText);
  if (isText && wasText) {
    return <TextField path={at} label="Value" isRequired allowsLines />;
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
