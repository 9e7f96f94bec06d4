// Which control a field gets, and the values of typed text.
import type { Json } from "../api/resources";
import { allows, type Type, typeOf } from "./keywords";
import { entriesOf, isObject } from "./paths";
import type { Shape } from "./shape";

const MAX_LIST_LENGTH = 1000;
/** Each level of a form indents, so deeper ones would leave no room. */
const MAX_LEVELS = 24;

/** Why a value is edited as YAML. */
export type YamlReason = "free" | "misfit" | "unreadable" | "large";
export type Control = "object" | "list" | "scalar" | YamlReason;

export function isVariable(value: Json | undefined): value is string {
  return typeof value === "string" && /^\[fromVariable\(.*\)\]$/.test(value);
}

export function isScalar(shape: Shape): boolean {
  const types = shape.choices?.map(typeOf) ?? shape.types;
  return types.length > 0 && !types.includes("object") && !types.includes("array");
}

export function controlOf(shape: Shape | undefined, value: Json | undefined, depth: number): Control {
  if (!shape) {
    return "unreadable";
  }
  if (shape.isTyped && !allows(shape.types, value)) {
    // A scalar that is not among the choices is shown as one more.
    return shape.choices && isScalar(shape) && typeof value !== "object" ? "scalar" : "misfit";
  }
  if (isScalar(shape)) {
    return isObject(value) || Array.isArray(value) ? "misfit" : "scalar";
  }
  if (depth > MAX_LEVELS || (Array.isArray(value) && value.length > MAX_LIST_LENGTH)) {
    return "large";
  }
  if (shape.types.includes("object")) {
    return shape.fields.length > 0 || shape.others === "described" || shape.others === "refused" ? "object" : "free";
  }
  const describesItems = shape.parts.some((part) => entriesOf(part.items).length > 0);
  return shape.types.includes("array") && describesItems ? "list" : "free";
}

/** Returns a number if the types allow one and the text is one. Other text is kept, for the server to judge. */
export function valueOfText(text: string, types: Type[]): string | number {
  const number = Number(text);
  const isExact = Number.isFinite(number) && Math.abs(number) <= Number.MAX_SAFE_INTEGER;
  // Where text is allowed too, `007` and `1.10` are meant as they are written.
  const isNumber = types.includes("string") ? String(number) === text : /^\s*[-+]?[\d.]+(e[-+]?\d+)?\s*$/i.test(text);
  return isNumber && isExact && allows(types, number) ? number : text;
}
