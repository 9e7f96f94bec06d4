// What the server has found wrong with a form's value.
import { type Path, type Step, startsWith } from "./paths";

export interface Fault {
  /** The path from the form's value. */
  path: Path;
  message: string;
}

export function faultsWithin(faults: Fault[], path: Path): Fault[] {
  return faults.filter((fault) => startsWith(fault.path, path));
}

/** Returns the faults that a field has to show itself, because none of the children that it shows has them. */
export function faultsAt(faults: Fault[], path: Path, shownChildren: Step[]): Fault[] {
  const children = new Set(shownChildren.map(String));
  const isOwn = (fault: Fault): boolean =>
    fault.path.length === path.length || !children.has(String(fault.path[path.length]));
  return faultsWithin(faults, path).filter(isOwn);
}
