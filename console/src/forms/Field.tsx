// One field of a form, with the control that its schema, its descriptors and its value call for.
import { type ReactNode, use, useMemo, useState } from "react";
import type { Json, JsonObject } from "../api/resources";
import { Button } from "../ui";
import type { Alternatives } from "./alternatives";
import { AddedContext, type Form, useForm } from "./context";
import { type Control, controlOf, isScalar, isVariable, type YamlReason } from "./controls";
import { faultsWithin } from "./faults";
import { type Hint, hintAt } from "./hints";
import { first } from "./keywords";
import { ListItems } from "./ListItems";
import { ObjectFields } from "./ObjectFields";
import { Description, Faults, type Heading } from "./parts";
import { childOf, entriesOf, isObject, itemsOf, type Path, textOf, valueAt } from "./paths";
import { ScalarField } from "./ScalarField";
import { Section } from "./Section";
import { initialValue, type Shape, shapeOf } from "./shape";
import { schemaOfHint } from "./widgetSchemas";
import { YamlInput } from "./YamlInput";

/** An editor takes about as long to render as this many fields. */
const EDITOR_SIZE = 10;
const MAX_BRANCHES = 1000;
const MAX_DEFAULT_LENGTH = 200;
const YAML_NOTES: Record<YamlReason, string> = {
  free: "The schema does not describe this value. Write it as YAML.",
  misfit: "The value does not have the type that the schema expects, so it is shown as YAML.",
  unreadable: "No form can be made of this part of the schema. Write the value as YAML.",
  large: "The value is too large for a form, so it is shown as YAML.",
};

interface Props {
  schema: JsonObject;
  path: Path;
  /** It replaces the title from the schema or the descriptors. */
  title?: string;
  isRequired?: boolean;
  /** The field is an item of a list or an entry of a map, which can be removed but not unset. */
  isMember?: boolean;
}

function describedShape(
  root: JsonObject,
  schema: Json,
  hint: Hint,
  value: Json | undefined,
  picks: number[],
): Shape | undefined {
  const shape = shapeOf(root, schema, value, picks);
  const addition = shape && schemaOfHint(hint, shape);
  return addition ? shapeOf(root, { allOf: [schema, addition] }, value, picks) : shape;
}

function headingOf({ path, title, isRequired = false }: Props, hint: Hint, shape: Shape | undefined): Heading {
  const name = String(path.at(-1));
  const shown = title ?? hint.title ?? shape?.title ?? name;
  // Conversion fills in a missing description with the name.
  const described = hint.description === hint.title ? undefined : hint.description;
  return {
    title: shown,
    name: title === undefined && shown.replaceAll(" ", "").toLowerCase() !== name.toLowerCase() ? name : undefined,
    description: described ?? shape?.description,
    isRequired,
    isImmutable: first(shape?.parts ?? [], "x-oam-immutable") === true,
  };
}

/** A summary shows no value but a name, since any other may be a password. */
function summaryOf(value: Json | undefined): string {
  if (value === undefined) return "";
  if (value === null) return "null";
  if (typeof value !== "object") return "set";
  const count = itemsOf(value).length + entriesOf(value).length;
  if (count === 0) return "empty";
  if (Array.isArray(value)) return count === 1 ? "1 item" : `${count} items`;
  return textOf(childOf(value, "name")) ?? `${count} set`;
}

function sizeOf(control: Control, shape: Shape | undefined, value: Json | undefined): number {
  if (control === "object") return 1 + Math.max(shape?.fields.length ?? 0, entriesOf(value).length);
  return control === "list" ? 1 + itemsOf(value).length : EDITOR_SIZE;
}

interface BranchSelectProps {
  title: string;
  alternatives: Alternatives;
  onChoose: (branch: number) => void;
}

function BranchSelect({ title, alternatives, onChoose }: BranchSelectProps): ReactNode {
  const options = alternatives.branches.slice(0, MAX_BRANCHES).map(({ label }, branch) => ({ label, branch }));
  return (
    <label className="form-branch">
      <span className="form-note">
        <span className="visually-hidden">{title} </span>given as
      </span>
      <select value={alternatives.chosen} onChange={(event) => onChoose(Number(event.target.value))}>
        {options.map(({ label, branch }) => (
          <option key={branch} value={branch}>
            {label}
          </option>
        ))}
      </select>
    </label>
  );
}

/** Choosing a branch sets the fields that name it. It replaces only a blank value, and leaves any other to the user. */
function valueInBranch(
  form: Form,
  { branches }: Alternatives,
  chosen: number,
  value: Json | undefined,
  isMember: boolean,
): Json | undefined {
  const branch = branches[chosen];
  if (!branch) return value;
  if (branch.constants.length > 0 && isObject(value ?? {})) {
    return Object.fromEntries([...entriesOf(value), ...branch.constants]);
  }
  const isBlank = value === "" || summaryOf(value) === "empty";
  return isBlank && isMember ? initialValue(form.schema, branch.schema) : value;
}

function YamlBody({
  reason,
  shape,
  ...props
}: {
  reason: Control;
  shape: Shape | undefined;
  path: Path;
  title: string;
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
}): ReactNode {
  const { faults } = useForm();
  const isChosen = reason === "object" || reason === "list" || reason === "scalar";
  const defaultText = shape?.default === undefined ? "" : JSON.stringify(shape.default);
  const shortDefault =
    defaultText.length > MAX_DEFAULT_LENGTH ? `${defaultText.slice(0, MAX_DEFAULT_LENGTH)}…` : defaultText;
  return (
    <>
      <Faults faults={faultsWithin(faults, props.path)} path={props.path} />
      <YamlInput path={props.path} value={props.value} onChange={props.onChange} label={`${props.title} as YAML`} />
      <p className="form-description">
        {!isChosen && YAML_NOTES[reason]}{" "}
        {defaultText && (
          <>
            The default is <code>{shortDefault}</code>.
          </>
        )}
      </p>
    </>
  );
}

export function Field(props: Props): ReactNode {
  const { schema, path, isMember = false } = props;
  const form = useForm();
  const isAdded = use(AddedContext) === JSON.stringify(path);
  const value = valueAt(form.value, path);
  const hint = hintAt(form.hints, path);
  const [picks, setPicks] = useState<number[]>([]);
  const [prefersYaml, setPrefersYaml] = useState(false);
  const [typed, setTyped] = useState<Json>();
  const shape = useMemo(
    () => describedShape(form.schema, schema, hint, value, picks),
    [form.schema, schema, hint, value, picks],
  );
  const heading = headingOf(props, hint, shape);
  const alternatives = shape?.alternatives ?? [];

  // Text stays in its input while it is on the way to being a number or a variable.
  const isText =
    typeof value === "string" &&
    (value === typed || (isMember && value === "") || (form.allowsVariables && isVariable(value)));
  const control = isText && shape && isScalar(shape) ? "scalar" : controlOf(shape, value, path.length);
  const hasForm = control === "object" || control === "list" || control === "scalar";

  function changeScalar(newValue: Json | undefined): void {
    setTyped(newValue);
    form.set(path, newValue);
  }

  function changeYaml(newValue: Json | undefined): void {
    // The editor stays while it is used, even if the value comes to fit.
    setPrefersYaml(true);
    form.set(path, newValue === undefined && isMember ? "" : newValue);
  }

  /** The branch is no longer guessed once the user works in it, or it could change under their hands. */
  function keepBranches(): void {
    if (picks.length < alternatives.length && !prefersYaml && hasForm)
      setPicks(alternatives.map(({ chosen }) => chosen));
  }

  function chooseBranch(group: Alternatives, branch: number): void {
    const earlier = alternatives.slice(0, alternatives.indexOf(group));
    setPicks([...earlier.map(({ chosen }) => chosen), branch]);
    setTyped(undefined);
    setPrefersYaml(false);
    const newValue = valueInBranch(form, group, branch, value, isMember);
    if (newValue !== value) form.set(path, newValue);
  }

  function clear(): void {
    const branch = alternatives.at(-1);
    setPrefersYaml(false);
    form.set(path, isMember ? initialValue(form.schema, branch?.branches[branch.chosen]?.schema ?? schema) : undefined);
  }

  const selects = alternatives
    .map((group, position) => ({ group, position }))
    .map(({ group, position }) => (
      <BranchSelect
        key={position}
        title={heading.title}
        alternatives={group}
        onChoose={(branch) => chooseBranch(group, branch)}
      />
    ));
  const shared = { path, title: heading.title, value };

  function body(): ReactNode {
    if (!shape || !hasForm || prefersYaml) {
      return <YamlBody {...shared} reason={control} shape={shape} onChange={changeYaml} />;
    }
    return control === "list" ? (
      <ListItems {...shared} shape={shape} />
    ) : (
      <ObjectFields {...shared} shape={shape} hint={hint} />
    );
  }

  const yamlButton = hasForm && (
    <Button
      variant="quiet"
      aria-label={`Edit ${heading.title} as ${prefersYaml ? "a form" : "YAML"}`}
      onClick={() => setPrefersYaml(!prefersYaml)}
    >
      {prefersYaml ? "Form" : "YAML"}
    </Button>
  );

  function valueButton(): ReactNode {
    if (value !== undefined) {
      return (
        (!isMember || control === "misfit") && (
          <Button variant="quiet" aria-label={`Clear ${heading.title}`} onClick={clear}>
            Clear
          </Button>
        )
      );
    }
    return (
      hasForm &&
      control !== "scalar" && (
        <Button
          variant="quiet"
          aria-label={`Set empty ${heading.title}`}
          onClick={() => form.set(path, control === "list" ? [] : {})}
        >
          Set empty
        </Button>
      )
    );
  }

  function content(): ReactNode {
    if (shape && control === "scalar" && !prefersYaml) {
      return (
        <ScalarField
          {...shared}
          heading={heading}
          shape={shape}
          hint={hint}
          onChange={changeScalar}
          isMember={isMember}
          branches={selects}
        />
      );
    }
    if (path.length === 0) {
      return (
        <>
          {selects}
          {body()}
          {prefersYaml && <div>{yamlButton}</div>}
        </>
      );
    }
    // A section that takes the place of an input, as for another branch, is open.
    const isWanted = isAdded || picks.length > 0;
    const isLikely = value !== undefined || heading.isRequired;
    return (
      <Section
        heading={heading}
        summary={summaryOf(value)}
        faults={faultsWithin(form.faults, path)}
        startsOpen={isWanted || (isLikely && "ifSmall")}
        size={sizeOf(control, shape, value)}
        actions={
          <>
            {valueButton()}
            {yamlButton}
          </>
        }
      >
        {typeof path.at(-1) === "string" && <Description text={heading.description} />}
        {selects}
        {body()}
      </Section>
    );
  }

  return (
    <div
      className="form-field"
      data-path={JSON.stringify(path)}
      data-control={control}
      data-resources={hint.widgets.includes("resourceRequirements") || undefined}
      onFocusCapture={keepBranches}
    >
      {content()}
    </div>
  );
}
