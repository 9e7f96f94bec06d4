// The simple parts of the editor's forms.
import { type ChangeEvent, type ReactNode, useId, useState } from "react";
import { Badge } from "../ui";
import { type Path, textAt, textsAt, unlessEmpty } from "./document";
import { useEditing } from "./editing";
import { type Fault, faultsUnder } from "./faults";

const MAX_ROWS = 10;

export function FaultMessages({ faults, id }: { faults: Fault[]; id?: string }): ReactNode {
  const messages = [...new Set(faults.map(({ message }) => message))];
  return (
    messages.length > 0 && (
      <div id={id} className="edit-faults">
        {messages.map((message) => (
          <p key={message}>{message}</p>
        ))}
      </div>
    )
  );
}

/** Shows the faults that are at a path itself, or below those of its fields that have no input of their own. */
export function FaultsAt({ path, fields = [] }: { path: Path; fields?: string[] }): ReactNode {
  const faults = faultsUnder(useEditing().faults, path);
  return (
    <FaultMessages
      faults={faults.filter(({ path: [first] }) => first === undefined || fields.includes(String(first)))}
    />
  );
}

interface TextFieldProps {
  path: Path;
  label: string;
  hint?: string;
  placeholder?: string;
  suggestions?: string[];
  isRequired?: boolean;
  isReadOnly?: boolean;
  /** Whether line breaks can be typed. Those that a text has already are kept in any case. */
  allowsLines?: boolean;
  /** Takes the place of the plain change, for a name that is also written elsewhere. */
  onChange?: (text: string) => void;
}

export function TextField({
  path,
  label,
  hint,
  placeholder,
  suggestions,
  isRequired,
  isReadOnly,
  allowsLines,
  onChange,
}: TextFieldProps): ReactNode {
  const id = useId();
  const { manifest, faults, change } = useEditing();
  const own = faultsUnder(faults, path);
  const set = onChange ?? ((text: string): void => change(path, text === "" && !isRequired ? undefined : text));
  const value = textAt(manifest, ...path);
  const lineCount = value.split(/\r\n?|\n/, MAX_ROWS).length;
  // The control stays when the last line break is removed, or it would lose the focus.
  const [hadLines] = useState(lineCount > 1);
  const control = {
    id,
    value,
    placeholder,
    readOnly: isReadOnly,
    spellCheck: false,
    autoComplete: "off",
    "aria-required": isRequired,
    "aria-invalid": own.length > 0,
    "aria-describedby": `${id}-faults ${id}-hint`,
    onChange: ({ target }: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>): void => set(target.value),
  };
  return (
    <div className="edit-field" data-path={JSON.stringify(path)}>
      <label htmlFor={id}>{label}</label>
      {allowsLines || hadLines || lineCount > 1 ? (
        <textarea {...control} rows={lineCount} />
      ) : (
        <input {...control} list={suggestions && `${id}-list`} />
      )}
      {suggestions && (
        <datalist id={`${id}-list`}>
          {[...new Set(suggestions)].map((suggestion) => (
            <option key={suggestion} value={suggestion} />
          ))}
        </datalist>
      )}
      <FaultMessages id={`${id}-faults`} faults={own} />
      {hint && (
        <p id={`${id}-hint`} className="muted">
          {hint}
        </p>
      )}
    </div>
  );
}

/** Edits a list of names with a checkbox for each. A name that is listed but is no choice has one too. */
export function NameChoices({ path, label, choices }: { path: Path; label: string; choices: string[] }): ReactNode {
  const { manifest, faults, change } = useEditing();
  const chosen = textsAt(manifest, ...path);
  const names = [...new Set([...choices, ...chosen])].filter(Boolean);
  const toggle = (name: string): void =>
    change(path, unlessEmpty(chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name]));
  return (
    names.length > 0 && (
      <fieldset className="edit-choices" data-path={JSON.stringify(path)}>
        <legend>{label}</legend>
        <div className="row">
          {names.map((name) => (
            <label key={name}>
              <input type="checkbox" checked={chosen.includes(name)} onChange={() => toggle(name)} /> {name}
            </label>
          ))}
        </div>
        <FaultMessages faults={faultsUnder(faults, path)} />
      </fieldset>
    )
  );
}

export function Section({ title, hint, children }: { title: string; hint?: string; children: ReactNode }): ReactNode {
  return (
    <section className="card stack" aria-label={title}>
      <div>
        <h2>{title}</h2>
        {hint && <p className="muted">{hint}</p>}
      </div>
      {children}
    </section>
  );
}

interface FoldProps {
  title: ReactNode;
  isOpenAtFirst?: boolean;
  faultCount?: number;
  actions?: ReactNode;
  children: ReactNode;
}

/** A part that opens on demand or for a fault. It is rendered when first opened, and then keeps what is typed in it. */
export function Fold({ title, isOpenAtFirst = false, faultCount = 0, actions, children }: FoldProps): ReactNode {
  const [state, setState] = useState({ isOpen: isOpenAtFirst, wasOpen: isOpenAtFirst, faultCount: 0 });
  if (faultCount !== state.faultCount) {
    const isOpen = state.isOpen || faultCount > state.faultCount;
    setState({ isOpen, wasOpen: state.wasOpen || isOpen, faultCount });
  }
  return (
    <div className="edit-fold">
      <div className="edit-fold-header">
        <button
          type="button"
          className="edit-fold-toggle"
          aria-expanded={state.isOpen}
          onClick={() => setState({ isOpen: !state.isOpen, wasOpen: true, faultCount })}
        >
          {title}
          {faultCount > 0 && <Badge tone="bad">{faultCount === 1 ? "1 fault" : `${faultCount} faults`}</Badge>}
        </button>
        {actions}
      </div>
      <div className="edit-fold-body" hidden={!state.isOpen}>
        {state.wasOpen && children}
      </div>
    </div>
  );
}
