import type { ReactNode } from "react";
import type { JsonObject } from "../api/resources";
import { Button } from "../ui";
import { listAt, type Path, unlessEmpty } from "./document";
import { useEditing } from "./editing";
import { FaultsAt } from "./fields";

interface Props {
  path: Path;
  noun: string;
  blank: JsonObject;
  children: (path: Path) => ReactNode;
}

/** Edits a list whose items are short enough for one row each. */
export function Rows({ path, noun, blank, children }: Props): ReactNode {
  const { manifest, change } = useEditing();
  const items = listAt(manifest, ...path);
  return (
    <div className="edit-list">
      {[...items.keys()].map((index) => (
        <fieldset key={`${index} of ${items.length}`} className="edit-row" aria-label={`${noun} ${index + 1}`}>
          <div className="edit-columns">
            {children([...path, index])}
            <FaultsAt path={[...path, index]} />
          </div>
          <Button
            variant="quiet"
            aria-label={`Remove the ${noun} ${index + 1}`}
            onClick={() => change(path, unlessEmpty(items.toSpliced(index, 1)))}
          >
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
