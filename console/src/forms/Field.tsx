// One field of a form, with the control that its schema, its descriptors and its value call for.
import { type ReactNode, use, useLayoutEffect, useRef, useState } from "react";
import type { Json, JsonObject } from "../api/resources";
import { Button } from "../ui";
import type { Alternatives } from "./alternatives";
import { BranchSelect, valueInBranch } from "./BranchSelect";
import { AddedContext, useForm } from "./context";
import { type Control, controlOf, isScalar, isVariable } from "./controls";
import { faultsWithin } from "./faults";
import { type Hint, hintAt } from "./hints";
import { first } from "./keywords";
import { ListItems } from "./ListItems";
import { ObjectFields } from "./ObjectFields";
import { Description, focusFirstControl, type Heading } from "./parts";
import { childOf, entriesOf, itemsOf, type Path, textOf, valueAt } from "./paths";
import { ScalarField } from "./ScalarField";
import { Section } from "./Section";
import { initialValue, type Shape, shapeOf } from "./shape";
import { UnparsedContext } from "./unparsed";
import { schemaOfHint } from "./widgetSchemas";
import { YamlBody } from "./YamlBody";

/** An editor takes about as long to render as this many fields. */
const EDITOR_SIZE = 10;

interface Props {
  schema: JsonObject;
  path: Path;
  /** It replaces the title from the schema or the descriptors. */
  title?: string;
  isRequired?: boolean;
  /** The field is an item of a list or an entry of a map, which can be removed but not unset. */
  isMember?: boolean;
  /** The schema does not offer the field. It is shown as YAML, in a section that gives its name. */
  isUnknown?: boolean;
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

export function Field(props: Props): ReactNode {
  const { schema, path, isMember = false } = props;
  const form = useForm();
  const isAdded = use(AddedContext) === JSON.stringify(path);
  const value = valueAt(form.value, path);
  const hint = hintAt(form.hints, path);
  const [picks, setPicks] = useState<number[]>([]);
  const unparsed = use(UnparsedContext);
  const [prefersYaml, setPrefersYaml] = useState(false);
  // A text may also arrive later, when its item is moved here.
  if (!prefersYaml && unparsed?.get(path) !== undefined) setPrefersYaml(true);
  const [typed, setTyped] = useState<Json>();
  const element = useRef<HTMLDivElement>(null);
  const isChangingControl = useRef(false);
  const shape = describedShape(form.schema, schema, hint, value, picks);
  const heading = headingOf(props, hint, shape);
  const alternatives = shape?.alternatives ?? [];

  // Text stays in its input while it is on the way to being a number or a variable.
  const isText =
    typeof value === "string" &&
    (value === typed || (isMember && value === "") || (form.allowsVariables && isVariable(value)));
  const ofSchema = isText && shape && isScalar(shape) ? "scalar" : controlOf(shape, value, path.length);
  // A text that the schema does not describe has an input too, which stays when it is emptied.
  const [hadText, setHadText] = useState(false);
  const mayBeText = ofSchema === "free" && shape?.types.length === 0 && path.length > 0 && !props.isUnknown;
  const isFreeText = mayBeText && (textOf(value) !== undefined || (hadText && (value ?? "") === ""));
  if (isFreeText && !hadText) setHadText(true);
  const control = isFreeText ? "scalar" : ofSchema;
  const hasForm = control === "object" || control === "list" || control === "scalar";

  // The element that had the focus may have gone with the old control.
  useLayoutEffect(() => {
    if (isChangingControl.current && document.activeElement === document.body) focusFirstControl(element.current);
    isChangingControl.current = false;
  });

  /** Also drops any text that is not YAML, which could not be seen any more. */
  function leaveYaml(): void {
    isChangingControl.current = true;
    if (unparsed?.get(path) !== undefined) unparsed.set(path, undefined);
    setPrefersYaml(false);
  }

  function toggleYaml(): void {
    if (prefersYaml) {
      setPicks([]);
      leaveYaml();
    } else {
      isChangingControl.current = true;
      setPrefersYaml(true);
    }
  }

  function changeScalar(newValue: Json | undefined): void {
    setTyped(newValue);
    form.set(path, newValue);
  }

  function changeYaml(newValue: Json | undefined): void {
    // The editor stays while it is used, even if the value comes to fit.
    setPrefersYaml(true);
    form.set(path, newValue);
  }

  /** The branch is no longer guessed once the user works in it, or it could change under their hands. */
  function keepBranches(): void {
    if (picks.length < alternatives.length && !prefersYaml && hasForm) {
      setPicks(alternatives.map(({ chosen }) => chosen));
    }
  }

  function chooseBranch(group: Alternatives, branch: number): void {
    const earlier = alternatives.slice(0, alternatives.indexOf(group));
    setPicks([...earlier.map(({ chosen }) => chosen), branch]);
    setTyped(undefined);
    leaveYaml();
    const newValue = valueInBranch(form, group, branch, value, isMember);
    if (newValue !== value) form.set(path, newValue);
  }

  function clear(): void {
    const branch = alternatives.at(-1);
    leaveYaml();
    unparsed?.move([{ from: path }]);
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
      const reason = hasForm ? undefined : control;
      return (
        <YamlBody {...shared} reason={reason} defaultValue={shape?.default} isMember={isMember} onChange={changeYaml} />
      );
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
      onClick={toggleYaml}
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
          branches={
            <>
              {selects}
              {isFreeText && yamlButton}
            </>
          }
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
    const isWanted = isAdded || picks.length > 0 || (hadText && prefersYaml);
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
      ref={element}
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
