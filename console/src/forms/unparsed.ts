import { createContext } from "react";
import type { Json } from "../api/resources";
import type { Path } from "./paths";

/** A value that has gone to another path, or that is gone if there is none. */
export interface Move {
  from: Path;
  to?: Path;
}

/** Holds the texts of YAML fields that do not parse, for a page that keeps them longer than the fields are shown. */
export interface UnparsedTexts {
  get: (path: Path) => string | undefined;
  set: (path: Path, text: string | undefined) => void;
  /** Lets the texts at and below each path follow their values. All moves happen at once. */
  move: (moves: Move[]) => void;
}

export const UnparsedContext = createContext<UnparsedTexts | undefined>(undefined);

/** Returns the YAML of a whole form as the page will hold it, and throws a `YamlError` if the page cannot hold it. */
export type RootReader = (value: Json | undefined) => Json | undefined;

export const RootReaderContext = createContext<RootReader | undefined>(undefined);

/** Returns the moves in a list of `count` items, given the old position of each item that it has afterwards. */
export function movesInList(path: Path, count: number, positions: (number | undefined)[]): Move[] {
  const indexes = new Map(positions.map((position, index) => [position, index]));
  return Array.from({ length: count }, (_, position) => {
    const index = indexes.get(position);
    return { from: [...path, position], to: index === undefined ? undefined : [...path, index] };
  });
}
