// The fields that a schema does not declare: the entries of a map, or unknown ones.
import { type KeyboardEvent, type ReactNode, use, useEffect, useRef, useState } from "react";
import type { Json } from "../api/resources";
import { Button } from "../ui";
import { AddedContext, useForm } from "./context";
import { withFieldRenamed } from "./edits";
import { Field } from "./Field";
import { faultsWithin } from "./faults";
import { focusFirstControl, IconButton, usePages } from "./parts";
import { childOf, type Path } from "./paths";
import { childSchema, initialValue, type Shape } from "./shape";
import { UnparsedContext } from "./unparsed";

let nextKey = 0;

/** Enter would otherwise submit the page's form. */
function onEnter(act: () => void): (event: KeyboardEvent) => void {
  return (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    act();
  };
}

interface KeyProps {
  name: string;
  isTaken: (name: string) => boolean;
  onRename: (name: string) => void;
}

/** A key changes only when it is complete, so that it overwrites no other entry on the way. */
function KeyInput({ name, isTaken, onRename }: KeyProps): ReactNode {
  const [text, setText] = useState(name);
  const isRefused = text !== name && (text === "" || isTaken(text));

  function commit(): void {
    if (isRefused) {
      setText(name);
    } else if (text !== name) {
      onRename(text);
    }
  }

  return (
    <div>
      <input
        aria-label={`Key of ${name}`}
        aria-invalid={isRefused || undefined}
        spellCheck={false}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onBlur={commit}
        onKeyDown={onEnter(commit)}
      />
      {isRefused && text !== "" && <p className="form-fault">This key is in use.</p>}
    </div>
  );
}

interface Props {
  path: Path;
  title: string;
  shape: Shape;
  value: Json | undefined;
  names: string[];
}

export function Entries({ path, title, shape, value, names }: Props): ReactNode {
  const form = useForm();
  const unparsed = use(UnparsedContext);
  const container = useRef<HTMLDivElement>(null);
  const [newName, setNewName] = useState("");
  const [added, setAdded] = useState<string>();
  // An entry keeps its React key when it is renamed, and so the focus and the state of its field.
  const [keys] = useState(() => new Map<string, number>());
  const [shown, more] = usePages(
    names,
    (name) => name === added || faultsWithin(form.faults, [...path, name]).length > 0,
  );
  const isMap = shape.others === "described" || shape.others === "accepted";
  const isTaken = (name: string): boolean => childOf(value, name) !== undefined || shape.fields.includes(name);

  useEffect(() => {
    if (added !== undefined) focusFirstControl(container.current?.querySelector("[data-added] > .form-field"));
  }, [added]);

  function keyOf(name: string): number {
    const key = keys.get(name) ?? nextKey++;
    keys.set(name, key);
    return key;
  }

  function rename(oldName: string, name: string): void {
    keys.set(name, keyOf(oldName));
    keys.delete(oldName);
    unparsed?.move([{ from: [...path, oldName], to: [...path, name] }]);
    form.set(path, withFieldRenamed(value, oldName, name));
  }

  function add(): void {
    if (newName === "" || isTaken(newName)) return;
    form.set([...path, newName], initialValue(form.schema, childSchema(form.schema, shape, newName)));
    setAdded(newName);
    setNewName("");
  }

  function remove(name: string): void {
    unparsed?.move([{ from: [...path, name] }]);
    form.set([...path, name], undefined);
    setAdded(undefined);
    const next = container.current?.querySelector<HTMLElement>(":scope > .form-new-entry input");
    (next ?? container.current?.closest(".form-section")?.querySelector("button"))?.focus();
  }

  if (!isMap && names.length === 0) {
    return null;
  }
  return (
    <div className="form-members" ref={container}>
      {!isMap && (
        <p className="form-description">
          The schema does not offer these fields here. They are kept unless you remove them.
        </p>
      )}
      <AddedContext value={added === undefined ? undefined : JSON.stringify([...path, added])}>
        {shown.map((name) => (
          <div
            key={keyOf(name)}
            className={isMap ? "form-member form-entry" : "form-member"}
            data-added={name === added || undefined}
          >
            {isMap && <KeyInput name={name} isTaken={isTaken} onRename={(text) => rename(name, text)} />}
            <Field
              schema={isMap ? childSchema(form.schema, shape, name) : {}}
              path={[...path, name]}
              title={name || "(no name)"}
              isMember
              isUnknown={!isMap}
            />
            <IconButton icon="remove" label={`Remove ${name}`} onClick={() => remove(name)} />
          </div>
        ))}
      </AddedContext>
      {more}
      {isMap && (
        <div className="form-new-entry row">
          <input
            aria-label={`New key in ${title}`}
            placeholder="New key"
            spellCheck={false}
            value={newName}
            onChange={(event) => setNewName(event.target.value)}
            onKeyDown={onEnter(add)}
          />
          <Button aria-label={`Add to ${title}`} disabled={newName === "" || isTaken(newName)} onClick={add}>
            Add
          </Button>
          {isTaken(newName) && newName !== "" && <span className="form-fault">This key is in use.</span>}
        </div>
      )}
    </div>
  );
}
