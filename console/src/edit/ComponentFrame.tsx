import { type ReactNode, useEffect, useRef } from "react";
import type { JsonObject } from "../api/resources";
import { Button } from "../ui";
import { COMPONENTS, componentLabel, withoutComponent } from "./componentDrafts";
import type { Draft, EditDraft } from "./draft";
import { EditComponentButton } from "./EditComponentButton";
import { Origin } from "./Origin";

interface Props {
  draft: Draft;
  instance: JsonObject;
  /** The component's index in the draft, or -1 if it is not being edited. */
  index: number;
  /** The stored component, if there is one. */
  stored: JsonObject | undefined;
  onEdit: EditDraft;
  /** The component's form or its YAML. */
  children: ReactNode;
}

/** Offers to edit an instance's component, or else sets its editor apart from the configuration's. */
export function ComponentFrame({ draft, instance, index, stored, onEdit, children }: Props): ReactNode {
  const component = draft.components[index];
  const frame = useRef<HTMLDivElement>(null);
  const isEdited = component !== undefined;
  const needsFocus = useRef(false);
  const toggle: EditDraft = (edit) => {
    needsFocus.current = true;
    onEdit(edit);
  };
  // The button that was pressed is gone, so the one in its place takes the focus.
  useEffect(() => {
    if (needsFocus.current) {
      needsFocus.current = false;
      frame.current?.querySelector<HTMLElement>(isEdited ? "fieldset" : "button")?.focus();
    }
  }, [isEdited]);

  if (!component) {
    return (
      stored && (
        <div ref={frame} className="row">
          <EditComponentButton component={stored} instance={instance} onEdit={toggle} />
        </div>
      )
    );
  }
  const label = componentLabel(component.manifest);
  return (
    <div ref={frame} data-root={JSON.stringify([COMPONENTS, index])}>
      <fieldset className="edit-component" aria-label={label} tabIndex={-1} data-path="[]">
        <div className="edit-component-header">
          <div>
            <h3>{component.base ? label : `New ${label}`}</h3>
            <p className="muted">
              It is saved together with the configuration.
              {component.base && " A change reaches every configuration that uses it."}
            </p>
          </div>
          {(component.base || stored) && (
            <Button variant="quiet" onClick={() => toggle((old) => withoutComponent(old, index))}>
              {component.base ? "Discard its changes" : "Use the stored component instead"}
            </Button>
          )}
        </div>
        {component.base && <Origin base={component.base} />}
        {children}
      </fieldset>
    </div>
  );
}
