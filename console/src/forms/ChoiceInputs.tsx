// The inputs of values that are chosen. Each can go back to having no value.
import type { ReactNode } from "react";
import type { Json } from "../api/resources";
import { Button } from "../ui";
import type { ControlAttributes } from "./TextInput";

const FROM_VARIABLE = "variable";

interface Props {
  attributes: ControlAttributes;
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
  defaultValue: Json | undefined;
  canBeUnset: boolean;
  /** It is given where the value may come from a variable. */
  onVariable: (() => void) | undefined;
}

function labelOf(choice: Json): string {
  return choice === "" ? "(empty)" : String(choice);
}

function unsetLabel(defaultValue: Json | undefined): string {
  const hasDefault = defaultValue !== undefined && typeof defaultValue !== "object";
  return hasDefault ? `Not set (default: ${labelOf(defaultValue)})` : "Not set";
}

export function Select({ choices, ...props }: Props & { choices: Json[] }): ReactNode {
  const { attributes, value, onChange, defaultValue, canBeUnset, onVariable } = props;
  const options = [...new Set(value === undefined ? choices : [...choices, value])];

  function choose(option: string): void {
    if (option === FROM_VARIABLE) {
      onVariable?.();
    } else {
      onChange(option === "" ? undefined : JSON.parse(option));
    }
  }

  return (
    <select
      {...attributes}
      className={value === undefined ? "muted" : undefined}
      value={JSON.stringify(value) ?? ""}
      onChange={(event) => choose(event.target.value)}
    >
      {canBeUnset && <option value="">{unsetLabel(defaultValue)}</option>}
      {options.map((choice) => (
        <option key={JSON.stringify(choice)} value={JSON.stringify(choice)}>
          {choices.includes(choice) ? labelOf(choice) : `${JSON.stringify(choice)} (not one of the choices)`}
        </option>
      ))}
      {onVariable && <option value={FROM_VARIABLE}>From a variable…</option>}
    </select>
  );
}

export function Checkbox({ isSwitch, ...props }: Props & { isSwitch: boolean }): ReactNode {
  const { attributes, value, onChange, defaultValue, canBeUnset, onVariable } = props;

  function unset(): void {
    onChange(undefined);
    document.getElementById(attributes.id ?? "")?.focus();
  }

  return (
    <>
      <input
        {...attributes}
        type="checkbox"
        role={isSwitch ? "switch" : undefined}
        checked={(value ?? defaultValue) === true}
        onChange={(event) => onChange(event.target.checked)}
      />
      <span className={value === undefined ? "muted" : undefined}>
        {value === undefined ? unsetLabel(defaultValue) : String(value)}
      </span>
      {value !== undefined && canBeUnset && (
        <Button variant="quiet" onClick={unset}>
          Unset
        </Button>
      )}
      {onVariable && (
        <Button variant="quiet" onClick={onVariable}>
          From a variable
        </Button>
      )}
    </>
  );
}
