import type { ReactNode } from "react";
import type { JsonObject } from "../api/resources";
import type { Path } from "./document";
import { EntryList } from "./EntryList";
import { type Offers, ofRole } from "./offers";
import { offeredTraits } from "./traitRules";
import type { Target, Type } from "./types";

interface Props {
  path: Path;
  types: Offers<Type>;
  workload: Target;
  attached: Target[];
  nameOf: (entry: JsonObject) => string;
  create: (name: string) => JsonObject;
  children: (entry: JsonObject, path: Path) => ReactNode;
}

/** Edits the traits of a component or an instance, and offers only those that fit. */
export function Traits({ path, types, workload, attached, nameOf, create, children }: Props): ReactNode {
  const traits = ofRole(types, "trait");
  const items = offeredTraits(traits.items, workload, attached, ofRole(types, "workload").items);
  const names = traits.items.filter((trait) => !items.includes(trait)).map(({ name }) => name);
  const withheld = { names, reason: "These do not apply to the workload, or conflict with one of its traits" };
  return (
    <div className="edit-list">
      <h3>Traits</h3>
      <EntryList
        path={path}
        noun="trait"
        isOrdered
        offers={{ ...traits, items, withheld }}
        describe={(entry) => ({ name: nameOf(entry) })}
        create={create}
      >
        {children}
      </EntryList>
    </div>
  );
}
