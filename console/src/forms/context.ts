// What all fields of one form share.
import type { Registry } from "@rjsf/utils";
import { createContext, use } from "react";
import type { Json, JsonObject } from "../api/resources";
import type { Fault } from "./faults";
import type { Hint } from "./hints";
import type { Path } from "./paths";

export interface Form {
  schema: JsonObject;
  hints: Hint;
  value: Json | undefined;
  faults: Fault[];
  namespace: string;
  allowsVariables: boolean;
  registry: Registry;
  set: (path: Path, value: Json | undefined) => void;
  /** Returns the value or else the default at a path, or undefined if the schema has no such field. */
  settingAt: (path: Path) => { value?: Json } | undefined;
}

export const FormContext = createContext<Form | undefined>(undefined);

export function useForm(): Form {
  const form = use(FormContext);
  if (!form) throw new Error("A field has to be inside a SchemaForm.");
  return form;
}

/** How many fields a section may show, with those below it, without being asked to open. */
export const AllowanceContext = createContext(0);

/** The path of the item or entry that the user has just added, as JSON. Its section starts open. */
export const AddedContext = createContext<string | undefined>(undefined);
