// The items of a list.
import type { ArrayFieldItemTemplateProps, ArrayFieldTemplateProps } from "@rjsf/utils";
import { createContext, type ReactNode, use, useEffect, useRef, useState } from "react";
import type { Json } from "../api/resources";
import { Button } from "../ui";
import { AddedContext, AllowanceContext, useForm } from "./context";
import { faultsAt, faultsWithin } from "./faults";
import { first } from "./keywords";
import { Faults, focusFirstControl, IconButton, usePages } from "./parts";
import { itemsOf, type Path } from "./paths";
import { type Positions, RjsfField } from "./RjsfField";
import { childSchema, initialValue, type Shape } from "./shape";
import { movesInList, UnparsedContext } from "./unparsed";

/** The title of the nearest list, which is part of the names of its items and buttons. */
export const ListTitleContext = createContext("");

interface Props {
  path: Path;
  title: string;
  shape: Shape;
  value: Json | undefined;
}

export function ListItems({ path, title, shape, value }: Props): ReactNode {
  const form = useForm();
  const allowance = use(AllowanceContext);
  const unparsed = use(UnparsedContext);
  const [initial] = useState(value);
  const [added, setAdded] = useState<number>();
  const items = itemsOf(value);
  // RJSF gets positions in place of the items, since it notices a change only by a hash of 32 bits.
  const positions = [...items.keys()];
  const itemSchema = childSchema(form.schema, shape, 0);
  const schema = { type: "array", items: itemSchema, maxItems: first(shape.parts, "maxItems") };

  function rearrange(newPositions: Positions): void {
    const newItems = newPositions.map((position) =>
      position === undefined ? initialValue(form.schema, itemSchema) : (items[position] ?? null),
    );
    const wasAbsent = initial === undefined || initial === null;
    setAdded(newPositions.includes(undefined) ? newPositions.indexOf(undefined) : undefined);
    unparsed?.move(movesInList(path, items.length, newPositions));
    form.set(path, newItems.length === 0 && wasAbsent ? initial : newItems);
  }

  return (
    <ListTitleContext value={title}>
      <AddedContext value={added === undefined ? undefined : JSON.stringify([...path, added])}>
        <AllowanceContext value={(allowance - items.length) / Math.max(items.length, 1)}>
          <Faults faults={faultsAt(form.faults, path, positions)} path={path} />
          <RjsfField field="ArrayField" path={path} schema={schema} positions={positions} onRearrange={rearrange} />
        </AllowanceContext>
      </AddedContext>
    </ListTitleContext>
  );
}

export function ListTemplate({ items, canAdd, onAddClick, fieldPathId: { path } }: ArrayFieldTemplateProps): ReactNode {
  const { faults } = useForm();
  const title = use(ListTitleContext);
  const added = use(AddedContext);
  const isNeeded = (index: number): boolean =>
    added === JSON.stringify([...path, index]) || faultsWithin(faults, [...path, index]).length > 0;
  const [shown, more] = usePages([...items.keys()], isNeeded);
  return (
    <div className="form-members">
      {shown.map((index) => items[index])}
      {more}
      <div className="form-new-item">
        <Button
          aria-label={`Add to ${title}`}
          refusal={canAdd ? undefined : "The list may have no more items."}
          onClick={() => onAddClick()}
        >
          Add
        </Button>
      </div>
    </div>
  );
}

export function ItemTemplate({ children, index, totalItems, buttonsProps }: ArrayFieldItemTemplateProps): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  const title = `${use(ListTitleContext)} ${index + 1}`;
  const isAdded = use(AddedContext) === JSON.stringify(buttonsProps.fieldPathId.path);

  useEffect(() => {
    if (isAdded) focusFirstControl(element.current);
  }, [isAdded]);

  function remove(): void {
    element.current?.parentElement?.querySelector<HTMLElement>(":scope > .form-new-item button")?.focus();
    buttonsProps.onRemoveItem();
  }

  // The handlers get no event, because RJSF would take the focus from its button.
  return (
    <div className="form-member" ref={element}>
      {children}
      <span className="form-member-actions">
        {totalItems > 1 && (
          <>
            <IconButton
              icon="up"
              label={`Move ${title} up`}
              isDisabled={!buttonsProps.hasMoveUp}
              onClick={() => buttonsProps.onMoveUpItem()}
            />
            <IconButton
              icon="down"
              label={`Move ${title} down`}
              isDisabled={!buttonsProps.hasMoveDown}
              onClick={() => buttonsProps.onMoveDownItem()}
            />
          </>
        )}
        <IconButton icon="remove" label={`Remove ${title}`} onClick={remove} />
      </span>
    </div>
  );
}
