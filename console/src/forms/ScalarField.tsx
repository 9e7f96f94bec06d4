// A field that holds a text, a number or a boolean.
import { type ReactNode, useId, useState } from "react";
import type { Json } from "../api/resources";
import { Button } from "../ui";
import { Checkbox, Select } from "./ChoiceInputs";
import { useForm } from "./context";
import { isVariable } from "./controls";
import { faultsWithin } from "./faults";
import type { Hint } from "./hints";
import { allows, first } from "./keywords";
import { type KindReference, kindReferenceOf } from "./kinds";
import { Description, Faults, type Heading, Notes } from "./parts";
import { itemsOf, type Path } from "./paths";
import type { Shape } from "./shape";
import { TextInput, type TextInputProps } from "./TextInput";
import { useObjectNames } from "./useObjectNames";
import { choicesOfHint } from "./widgetSchemas";

const MAX_OPTIONS = 1000;
const MAX_PLACEHOLDER_LENGTH = 200;
const NEW_VARIABLE = "[fromVariable(name)]";

interface Props {
  path: Path;
  heading: Heading;
  shape: Shape;
  hint: Hint;
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
  /** An item or an entry cannot be unset, but only removed, and its list or map shows its name. */
  isMember: boolean;
  /** The selects of the field's alternatives. */
  branches: ReactNode;
}

function placeholderOf({ default: given }: Shape, value: Json | undefined, isMember: boolean): string | undefined {
  if (value === null) return "null";
  if (value === "") return isMember ? undefined : "(empty)";
  return given === undefined || typeof given === "object" ? undefined : String(given).slice(0, MAX_PLACEHOLDER_LENGTH);
}

function Picker({ reference, ...props }: TextInputProps & { reference: KindReference }): ReactNode {
  const { names, note } = useObjectNames(reference, useForm().namespace);
  return (
    <>
      <TextInput {...props} suggestions={names} />
      <span className="form-note form-whole-row">{note}</span>
    </>
  );
}

function Stepper({ heading, shape, value, onChange }: Props): ReactNode {
  const current = value ?? shape.default;
  const count = typeof current === "number" ? current : 0;
  return (
    <>
      <Button aria-label={`Decrease ${heading.title}`} onClick={() => onChange(Math.max(count - 1, 0))}>
        −
      </Button>
      <Button aria-label={`Increase ${heading.title}`} onClick={() => onChange(count + 1)}>
        +
      </Button>
    </>
  );
}

/** No text can tell an empty string or null from a field that is not set, so a button does. */
function BlankButton({ shape, value, onChange }: Props): ReactNode {
  const isBlank = value === "" || value === null;
  const hidesDefault = value === undefined && typeof shape.default === "string" && shape.default !== "";
  if (!isBlank && !hidesDefault) {
    return null;
  }
  return (
    <span className={isBlank ? undefined : "form-on-demand"}>
      <Button variant="quiet" onClick={() => onChange(isBlank ? undefined : "")}>
        {isBlank ? "Unset" : "Set empty"}
      </Button>
    </span>
  );
}

export function ScalarField(props: Props): ReactNode {
  const { path, heading, shape, hint, value, onChange, isMember } = props;
  const form = useForm();
  const id = useId();
  const faults = faultsWithin(form.faults, path);
  const has = (widget: string): boolean => hint.widgets.includes(widget);
  const isBoolean = shape.types.includes("boolean") && !shape.choices;
  const choices = isBoolean ? [true, false] : (shape.choices ?? choicesOfHint(hint, shape));
  const isChosen = choices !== undefined && choices.length <= MAX_OPTIONS;

  const holdsVariable = form.allowsVariables && isVariable(value);
  const [variableInput, setVariableInput] = useState<"given" | "requested">();
  if (holdsVariable && isChosen && !variableInput) {
    setVariableInput("given");
  }

  const attributes = {
    id,
    "aria-describedby": `${id}-faults ${id}-description`,
    "aria-invalid": faults.length > 0 || undefined,
    "aria-required": heading.isRequired || undefined,
  };
  const textProps: TextInputProps = {
    attributes,
    value,
    onChange,
    types: shape.types.length > 0 ? shape.types : ["string"],
    blank: isMember ? "" : undefined,
    placeholder: placeholderOf(shape, value, isMember),
    suggestions: itemsOf(first(shape.parts, "examples"))
      .slice(0, MAX_OPTIONS)
      .flatMap((example) => (typeof example === "object" ? [] : String(example))),
    isSecret: has("password") || first(shape.parts, "format") === "password",
    hasFocusAtFirst: variableInput === "requested",
  };

  function startVariable(): void {
    setVariableInput("requested");
    onChange(NEW_VARIABLE);
  }

  function endVariable(): void {
    setVariableInput(undefined);
    onChange(isMember ? choices?.[0] : undefined);
  }

  function control(): ReactNode {
    if (variableInput) {
      return (
        <>
          <TextInput {...textProps} types={["string"]} />
          <Button variant="quiet" onClick={endVariable}>
            Choose a value
          </Button>
        </>
      );
    }
    if (isChosen) {
      const onVariable = form.allowsVariables ? startVariable : undefined;
      const shared = { attributes, value, onChange, defaultValue: shape.default, canBeUnset: !isMember, onVariable };
      const isBox = isBoolean && (has("booleanSwitch") || has("checkbox"));
      return isBox ? (
        <Checkbox {...shared} isSwitch={has("booleanSwitch")} />
      ) : (
        <Select {...shared} choices={choices} />
      );
    }
    const reference = kindReferenceOf(hint.widgets);
    const isNotNumber = shape.isTyped && !allows(shape.types, value) && !holdsVariable && value !== "";
    return (
      <>
        {reference ? <Picker {...textProps} reference={reference} /> : <TextInput {...textProps} />}
        {has("podCount") && shape.types.includes("integer") && <Stepper {...props} />}
        {!isMember && <BlankButton {...props} />}
        {isNotNumber && (
          <span className="form-note">This is not a {shape.types.includes("number") ? "number" : "whole number"}.</span>
        )}
      </>
    );
  }

  return (
    <div className="form-scalar">
      <div className={isMember ? "visually-hidden" : "form-label"}>
        <label htmlFor={id}>{heading.title}</label>
        <Notes heading={heading} />
      </div>
      <div className="form-control">
        {control()}
        {props.branches}
      </div>
      <Faults faults={faults} path={path} id={`${id}-faults`} />
      {!isMember && <Description text={heading.description} id={`${id}-description`} />}
    </div>
  );
}
