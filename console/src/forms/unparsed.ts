import { createContext } from "react";
import type { Path } from "./paths";

/** Holds the texts of YAML fields that do not parse, for a page that keeps them longer than the fields are shown. */
export interface UnparsedTexts {
  get: (path: Path) => string | undefined;
  set: (path: Path, text: string | undefined) => void;
}

export const UnparsedContext = createContext<UnparsedTexts | undefined>(undefined);
