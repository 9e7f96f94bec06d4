// A field that is edited as YAML, with the reason for that.
import type { ReactNode } from "react";
import type { Json } from "../api/resources";
import { useForm } from "./context";
import type { YamlReason } from "./controls";
import { faultsWithin } from "./faults";
import { Faults } from "./parts";
import type { Path } from "./paths";
import { YamlInput } from "./YamlInput";

const MAX_DEFAULT_LENGTH = 200;
const YAML_NOTES: Record<YamlReason, string> = {
  free: "The schema does not describe this value. Write it as YAML.",
  misfit: "The value does not have the type that the schema expects, so it is shown as YAML.",
  unreadable: "No form can be made of this part of the schema. Write the value as YAML.",
  large: "The value is too large or too deep for a form, so it is shown as YAML.",
};

interface Props {
  path: Path;
  title: string;
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
  /** There is none if the user has chosen YAML. */
  reason: YamlReason | undefined;
  defaultValue: Json | undefined;
  isMember: boolean;
}

export function YamlBody({ path, title, value, onChange, reason, defaultValue, isMember }: Props): ReactNode {
  const { faults } = useForm();
  const defaultText = JSON.stringify(defaultValue) ?? "";
  return (
    <>
      <Faults faults={faultsWithin(faults, path)} path={path} />
      <YamlInput
        path={path}
        value={value}
        onChange={onChange}
        label={`${title} as YAML`}
        blank={isMember ? "" : undefined}
      />
      {(reason || defaultText) && (
        <p className="form-description">
          {reason && YAML_NOTES[reason]} {defaultText && "The default is "}
          <code>
            {defaultText.slice(0, MAX_DEFAULT_LENGTH)}
            {defaultText.length > MAX_DEFAULT_LENGTH && "…"}
          </code>
        </p>
      )}
    </>
  );
}
