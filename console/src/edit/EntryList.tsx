import { type ReactNode, useRef, useState } from "react";
import type { JsonObject } from "../api/resources";
import { movesInList } from "../forms/unparsed";
import { Badge, Button, Notice } from "../ui";
import { formatPath, isObject, listAt, type Path, valueAt } from "./document";
import { useEditing } from "./editing";
import { faultsUnder } from "./faults";
import { FaultsAt, Fold } from "./fields";
import { useFocusOnAdded } from "./focus";
import { Picker, type PickerProps } from "./Picker";

/** The entries of a longer list start folded, which keeps the page short and quick. */
const MAX_OPEN_AT_FIRST = 3;

interface Props {
  path: Path;
  /** What an entry is called, such as `trait`. */
  noun: string;
  offers: PickerProps["offers"];
  describe: (entry: JsonObject) => { name: string; type?: string };
  create: (choice: string) => JsonObject;
  isOrdered?: boolean;
  /** Whether the list stays in the manifest when it is empty. */
  isRequired?: boolean;
  /** Counts the faults of an entry that are outside the manifest. */
  otherFaultsOf?: (entry: JsonObject) => number;
  /** Further ways to add an entry. */
  actions?: ReactNode;
  children: (entry: JsonObject, path: Path) => ReactNode;
}

/** Edits a list of components, traits, policies or the like. */
export function EntryList(props: Props): ReactNode {
  const { path, noun, describe, isOrdered, children } = props;
  const { manifest, faults, change, unparsed } = useEditing();
  const given = valueAt(manifest, path) ?? [];
  const entries = listAt(given).filter(isObject);
  const [firstCount] = useState(entries.length);
  // An entry has no identity of its own, yet what is typed or unfolded in it has to move with it.
  const [keys, setKeys] = useState<number[]>([]);
  const nextKey = useRef(0);
  const addButton = useRef<HTMLButtonElement>(null);
  const [isPicking, setPicking] = useState(false);
  const list = useFocusOnAdded(entries.length);
  if (keys.length < entries.length) {
    const first = Math.max(nextKey.current, ...keys.map((key) => key + 1));
    setKeys([...keys, ...entries.slice(keys.length).map((_, index) => first + index)]);
    return null;
  }
  if (!Array.isArray(given) || given.length !== entries.length) {
    return <Notice tone="warning">{formatPath(path)} is not a list of objects. Mend it in the YAML view.</Notice>;
  }

  function remove(index: number): void {
    const rest = entries.toSpliced(index, 1);
    nextKey.current = Math.max(nextKey.current, ...keys.map((key) => key + 1));
    setKeys(keys.toSpliced(index, 1));
    unparsed.move(movesInList(path, entries.length, [...entries.keys()].toSpliced(index, 1)));
    change(path, rest.length > 0 || props.isRequired ? rest : undefined);
    addButton.current?.focus();
  }

  function swapWithNext(index: number): void {
    const swapped = <T,>(list: T[]): T[] => list.toSpliced(index, 2, ...list.slice(index, index + 2).reverse());
    if (index >= 0 && index + 1 < entries.length) {
      setKeys(swapped(keys));
      unparsed.move(movesInList(path, entries.length, swapped([...entries.keys()])));
      change(path, swapped(entries));
    }
  }

  return (
    <div ref={list} className="edit-list" data-path={JSON.stringify(path)}>
      {entries.map((entry, index) => {
        const { name, type } = describe(entry);
        const key = keys[index] ?? index;
        const label = `${noun} ${name || index + 1}`;
        const at = [...path, index];
        const title = (
          <>
            <strong>{name || `Unnamed ${noun}`}</strong> {type && type !== name && <Badge>{type}</Badge>}
          </>
        );
        const actions = (
          <>
            {isOrdered && entries.length > 1 && (
              <>
                <Button
                  variant="quiet"
                  aria-label={`Move the ${label} up`}
                  aria-disabled={index === 0 || undefined}
                  onClick={() => swapWithNext(index - 1)}
                >
                  ↑
                </Button>
                <Button
                  variant="quiet"
                  aria-label={`Move the ${label} down`}
                  aria-disabled={index + 1 === entries.length || undefined}
                  onClick={() => swapWithNext(index)}
                >
                  ↓
                </Button>
              </>
            )}
            <Button variant="quiet" aria-label={`Remove the ${label}`} onClick={() => remove(index)}>
              Remove
            </Button>
          </>
        );
        return (
          <fieldset key={key} className="edit-entry" aria-label={label} data-path={JSON.stringify(at)}>
            <Fold
              title={title}
              actions={actions}
              isOpenAtFirst={firstCount <= MAX_OPEN_AT_FIRST || key >= firstCount}
              faultCount={faultsUnder(faults, at).length + (props.otherFaultsOf?.(entry) ?? 0)}
            >
              {children(entry, at)}
            </Fold>
          </fieldset>
        );
      })}
      <FaultsAt path={path} />
      <div className="row">
        <Button ref={addButton} onClick={() => setPicking(true)}>
          Add {noun}
        </Button>
        {props.actions}
      </div>
      {isPicking && (
        <Picker
          title={`Add ${noun}`}
          offers={props.offers}
          onClose={() => setPicking(false)}
          onPick={(choice) => change(path, [...entries, props.create(choice)])}
        />
      )}
    </div>
  );
}
