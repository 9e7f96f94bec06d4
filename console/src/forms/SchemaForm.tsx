// A form for the values that a JSON Schema describes.
import type { ReactNode } from "react";
import type { Json, JsonObject } from "../api/resources";
import type { Descriptor } from "./descriptors";
import type { Fault } from "./faults";
import { YamlInput } from "./YamlInput";

export type { Fault };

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
}

export function SchemaForm({ value, onChange, label }: SchemaFormProps): ReactNode {
  return <YamlInput value={value} onChange={onChange} label={label} />;
}
