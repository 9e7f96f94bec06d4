// The manifest that the fields of a form read and change.
import { createContext, useContext } from "react";
import type { JsonObject } from "../api/resources";
import type { UnparsedTexts } from "../forms/unparsed";
import type { Path, Value } from "./document";
import type { Fault } from "./faults";

export interface Editing {
  manifest: JsonObject;
  namespace: string;
  faults: Fault[];
  change: (path: Path, value: Value) => void;
  unparsed: UnparsedTexts;
}

export const EditingContext = createContext<Editing | undefined>(undefined);

export function unparsedUnder(texts: UnparsedTexts, prefix: Path): UnparsedTexts {
  return {
    get: (path) => texts.get([...prefix, ...path]),
    set: (path, text) => texts.set([...prefix, ...path], text),
    move: (moves) =>
      texts.move(moves.map(({ from, to }) => ({ from: [...prefix, ...from], to: to && [...prefix, ...to] }))),
  };
}

export function useEditing(): Editing {
  const editing = useContext(EditingContext);
  if (!editing) {
    throw new Error("A field is shown outside its form.");
  }
  return editing;
}
