// The input of a text or a number.
import { type ClipboardEvent, type ComponentProps, type ReactNode, useId, useState } from "react";
import type { Json } from "../api/resources";
import { Button } from "../ui";
import { valueOfText } from "./controls";
import type { Type } from "./keywords";

/** What ties a control to its label, its description and its faults. */
export type ControlAttributes = Pick<
  ComponentProps<"input">,
  "id" | "aria-describedby" | "aria-invalid" | "aria-required"
>;

export interface TextInputProps {
  attributes: ControlAttributes;
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
  types: Type[];
  /** The value for which no text stands. An item or an entry cannot be unset, so there it is the empty string. */
  blank: "" | undefined;
  placeholder: string | undefined;
  suggestions: string[];
  isSecret: boolean;
  hasFocusAtFirst: boolean;
}

function textOfValue(value: Json | undefined): string {
  return String(value ?? "");
}

export function TextInput(props: TextInputProps): ReactNode {
  const { attributes, value, onChange, types, blank, placeholder, suggestions, isSecret } = props;
  const listId = useId();
  const [initial] = useState(value);
  // The text is kept beside its value, so that `1.` and `1.50` stay as they are typed.
  const [typed, setTyped] = useState<{ text: string; value: Json | undefined }>();
  const [isRevealed, setIsRevealed] = useState(false);
  const text = typed && typed.value === value ? typed.text : textOfValue(value);
  // An input of one line would drop the line breaks.
  const [hasLines, setHasLines] = useState(false);
  const [takesFocus, setTakesFocus] = useState(props.hasFocusAtFirst);
  if (!hasLines && /[\r\n]/.test(text)) {
    setHasLines(true);
  }

  function change(newText: string): void {
    const parsed = newText === "" ? blank : valueOfText(newText, types);
    // The first text stands for the first value, which tells "80" from 80, and null from nothing.
    const newValue = initial !== undefined && newText === textOfValue(initial) ? initial : parsed;
    setTyped({ text: newText, value: newValue });
    onChange(newValue);
  }

  function insertLines(input: HTMLInputElement, lines: string): void {
    setTakesFocus(true);
    change(text.slice(0, input.selectionStart ?? 0) + lines + text.slice(input.selectionEnd ?? 0));
  }

  function paste(event: ClipboardEvent<HTMLInputElement>): void {
    const pasted = event.clipboardData.getData("text/plain").replaceAll("\r\n", "\n");
    if (types.includes("string") && pasted.trim().includes("\n")) {
      event.preventDefault();
      insertLines(event.currentTarget, pasted);
    }
  }

  const isConcealed = isSecret && !isRevealed;
  const shared = { ...attributes, value: text, placeholder, spellCheck: false, autoFocus: takesFocus };
  return (
    <>
      {hasLines ? (
        <textarea
          {...shared}
          rows={4}
          className={isConcealed ? "form-concealed" : undefined}
          onChange={(event) => change(event.target.value)}
        />
      ) : (
        <input
          {...shared}
          type={isConcealed ? "password" : "text"}
          className={types.includes("string") ? undefined : "form-number"}
          autoComplete={isSecret ? "new-password" : "off"}
          autoCapitalize="off"
          list={suggestions.length > 0 ? listId : undefined}
          onChange={(event) => change(event.target.value)}
          onPaste={paste}
        />
      )}
      {suggestions.length > 0 && (
        <datalist id={listId}>
          {[...new Set(suggestions)].map((suggestion) => (
            <option key={suggestion} value={suggestion} />
          ))}
        </datalist>
      )}
      {isSecret && (
        <Button variant="quiet" onClick={() => setIsRevealed(!isRevealed)}>
          {isRevealed ? "Hide" : "Show"}
        </Button>
      )}
    </>
  );
}
