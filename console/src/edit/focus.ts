// Moves the focus to a field of the form.
import { type RefObject, useEffect, useRef } from "react";
import { flushSync } from "react-dom";
import { type Path, startsWith } from "./document";

const CONTROLS = "input, select, textarea, .cm-content, .form-fold";
const MAX_WAIT_MS = 10_000;
const MAX_FOLDS = 30;

/** The fields of a part may wait for their schema. Its first button has the focus meanwhile. Returns how to stop. */
function focusFirstField(part: Element): () => void {
  const standIn = part.querySelector("button");
  const observer = new MutationObserver(tryToFocus);
  const timer = setTimeout(stop, MAX_WAIT_MS);

  function stop(): void {
    observer.disconnect();
    clearTimeout(timer);
  }

  function tryToFocus(): void {
    const field = part.querySelector<HTMLElement>(CONTROLS);
    if (document.activeElement !== standIn) {
      stop();
    } else if (field) {
      stop();
      field.focus();
    }
  }

  standIn?.focus();
  observer.observe(part, { childList: true, subtree: true });
  tryToFocus();
  return stop;
}

/** Returns the ref for a list of fieldsets. When their count grows, the last one's first field gets the focus. */
export function useFocusOnAdded(count: number): RefObject<HTMLDivElement | null> {
  const list = useRef<HTMLDivElement>(null);
  const known = useRef(count);
  useEffect(() => {
    const added = count > known.current ? list.current?.querySelector(":scope > fieldset:last-of-type") : undefined;
    known.current = count;
    return added ? focusFirstField(added) : undefined;
  }, [count]);
  return list;
}

/** An element's `data-path` starts at the `data-root` of the elements around it. */
function pathOf(element: HTMLElement): Path {
  let path: Path = JSON.parse(element.dataset.path ?? "[]");
  for (let outer = element.parentElement; outer; outer = outer.parentElement) {
    path = outer.dataset.root ? [...JSON.parse(outer.dataset.root), ...path] : path;
  }
  return path;
}

/** Returns the innermost element that edits a path. Several forms may share one object, so one with a fault comes first. */
function nearestField(form: HTMLElement, target: Path): HTMLElement | undefined {
  const fields = [...form.querySelectorAll<HTMLElement>("[data-path]")].map((field) => ({
    field,
    path: pathOf(field),
  }));
  const around = fields.filter(({ path }) => startsWith(target, path));
  const depth = Math.max(...around.map(({ path }) => path.length));
  const nearest = around.filter(({ path }) => path.length === depth).map(({ field }) => field);
  return nearest.find((field) => field.querySelector(".edit-faults, .form-fault")) ?? nearest[0];
}

/** Returns the button of a closed fold that hides a field or its content. */
function closedFoldOf(field: HTMLElement): HTMLElement | null {
  const hiding = field.closest(".edit-fold-body[hidden]")?.parentElement;
  const own = ":scope > * > * > :is(.form-fold, .edit-fold-toggle)[aria-expanded=false]";
  return hiding ? hiding.querySelector(".edit-fold-toggle") : field.querySelector(own);
}

/** Unfolds and focuses the field of a path. Returns whether the form has one. */
export function focusFieldAt(form: HTMLElement, path: Path): boolean {
  let field = nearestField(form, path);
  for (let opened = 0; field && opened < MAX_FOLDS; opened += 1) {
    const fold = closedFoldOf(field);
    if (!fold) {
      break;
    }
    flushSync(() => fold.click());
    field = nearestField(form, path);
  }
  const candidates = ["[aria-invalid=true]", ".cm-content, input, select, textarea", "button"];
  const control = candidates.map((selector) => field?.querySelector<HTMLElement>(selector)).find(Boolean);
  control?.focus({ preventScroll: true });
  // At the edge of the window, the action bar would cover it.
  control?.scrollIntoView({ block: "center" });
  return Boolean(control);
}
