import { type ReactNode, useState } from "react";
import { Dialog, Failure, Loading } from "../ui";
import type { Offers } from "./offers";

const MAX_SHOWN = 200;

export interface Choice {
  name: string;
  description: string;
}

export interface PickerProps {
  title: string;
  offers: Offers<Choice> & {
    /** What exists but does not fit, and why. */
    withheld?: { names: string[]; reason: string };
  };
  onPick: (name: string) => void;
  onClose: () => void;
}

/** Offers choices to search. A name that is not among them can be typed, since not everyone may list what they may use. */
export function Picker({ title, offers, onPick, onClose }: PickerProps): ReactNode {
  const [search, setSearch] = useState("");
  const typed = search.trim();
  const has = (text: string): boolean => text.toLowerCase().includes(typed.toLowerCase());
  const items = offers.items.toSorted((left, right) => left.name.localeCompare(right.name));
  const byName = items.filter(({ name }) => has(name));
  const byDescription = items.filter(({ name, description }) => !has(name) && has(description));
  const found = [...byName, ...byDescription];
  const shown = offers.isPending ? [] : found.slice(0, MAX_SHOWN);
  const withheld = offers.withheld?.names.filter(has).sort() ?? [];
  const isUnlisted =
    /^\S+$/.test(typed) && !offers.isPending && ![...found.map(({ name }) => name), ...withheld].includes(typed);
  const unlisted = { name: typed, description: "Use this name, although it is not listed." };
  const choices = isUnlisted ? [...shown, unlisted] : shown;

  function pick(name: string): void {
    onPick(name);
    onClose();
  }

  return (
    <Dialog title={title} onClose={onClose}>
      <input
        type="search"
        aria-label="Search, or type a name"
        placeholder="Search, or type a name"
        value={search}
        onChange={({ target }) => setSearch(target.value)}
        onKeyDown={(event) => {
          const best = shown.find(({ name }) => name === typed) ?? choices[0];
          if (event.key === "Enter" && typed && best) {
            // Otherwise the key would go on to press the button that gets the focus back.
            event.preventDefault();
            pick(best.name);
          }
        }}
      />
      {offers.error && <Failure title="The list is not complete" error={offers.error} />}
      {offers.isPending && <Loading what="the choices" />}
      <ul className="edit-picker">
        {choices.map(({ name, description }) => (
          <li key={name}>
            <button type="button" onClick={() => pick(name)}>
              <strong>{name}</strong> <span className="muted">{description}</span>
            </button>
          </li>
        ))}
      </ul>
      {choices.length === 0 && !offers.isPending && <p className="muted">There is nothing to choose from.</p>}
      {found.length > MAX_SHOWN && <p className="muted">Search to see the other {found.length - MAX_SHOWN}.</p>}
      {withheld.length > 0 && (
        <p className="muted">
          {offers.withheld?.reason}: {withheld.slice(0, MAX_SHOWN).join(", ")}.
        </p>
      )}
    </Dialog>
  );
}
