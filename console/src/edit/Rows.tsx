import type { ReactNode } from "react";
import type { JsonObject } from "../api/resources";
import { movesInList } from "../forms/unparsed";
import { Button } from "../ui";
import { listAt, type Path, unlessEmpty } from "./document";
import { useEditing } from "./editing";
import { FaultsAt } from "./fields";
import { useFocusOnAdded } from "./focus";

interface Props {
  path: Path;
  noun: string;
  blank: JsonObject;
  children: (path: Path) => ReactNode;
}

/** Edits a list whose items are short enough for one row each. */
export function Rows({ path, noun, blank, children }: Props): ReactNode {
  const { manifest, change, unparsed } = useEditing();
  const items = listAt(manifest, ...path);
  const list = useFocusOnAdded(items.length);

  function remove(index: number): void {
    unparsed.move(movesInList(path, items.length, [...items.keys()].toSpliced(index, 1)));
    change(path, unlessEmpty(items.toSpliced(index, 1)));
  }

  return (
    <div ref={list} className="edit-list" data-path={JSON.stringify(path)}>
      {[...items.keys()].map((index) => (
        <fieldset
          key={`${index} of ${items.length}`}
          className="edit-row"
          data-path={JSON.stringify([...path, index])}
          aria-label={`${noun} ${index + 1}`}
        >
          <div className="edit-columns">
            {children([...path, index])}
            <FaultsAt path={[...path, index]} />
          </div>
          <Button variant="quiet" aria-label={`Remove the ${noun} ${index + 1}`} onClick={() => remove(index)}>
            Remove
          </Button>
        </fieldset>
      ))}
      <FaultsAt path={path} />
      <div className="row">
        <Button onClick={() => change(path, [...items, blank])}>Add {noun}</Button>
      </div>
    </div>
  );
}
