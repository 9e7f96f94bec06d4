// The choice between a field's alternatives.
import type { ReactNode } from "react";
import type { Json } from "../api/resources";
import type { Alternatives } from "./alternatives";
import type { Form } from "./context";
import { entriesOf, isObject } from "./paths";
import { initialValue } from "./shape";

const MAX_BRANCHES = 1000;

interface BranchSelectProps {
  title: string;
  alternatives: Alternatives;
  onChoose: (branch: number) => void;
}

export function BranchSelect({ title, alternatives, onChoose }: BranchSelectProps): ReactNode {
  const options = alternatives.branches.slice(0, MAX_BRANCHES).map(({ label }, branch) => ({ label, branch }));
  return (
    <label className="form-branch">
      <span className="form-note">
        <span className="visually-hidden">{title} </span>given as
      </span>
      <select value={alternatives.chosen} onChange={(event) => onChoose(Number(event.target.value))}>
        {options.map(({ label, branch }) => (
          <option key={branch} value={branch}>
            {label}
          </option>
        ))}
      </select>
    </label>
  );
}

/** Choosing a branch sets the fields that name it. It replaces only a blank value, and leaves any other to the user. */
export function valueInBranch(
  form: Form,
  { branches }: Alternatives,
  chosen: number,
  value: Json | undefined,
  isMember: boolean,
): Json | undefined {
  const branch = branches[chosen];
  if (!branch) return value;
  if (branch.constants.length > 0 && isObject(value ?? {})) {
    return Object.fromEntries([...entriesOf(value), ...branch.constants]);
  }
  const isBlank = ['""', "{}", "[]"].includes(JSON.stringify(value));
  return isBlank && isMember ? initialValue(form.schema, branch.schema) : value;
}
