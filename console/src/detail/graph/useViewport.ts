// Zooms and drags the graph inside an element that scrolls.
import { type PointerEvent, type RefObject, useCallback, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";

const MIN_SCALE = 0.2;
const MAX_SCALE = 2;
export const ZOOM_STEP = 1.25;

export interface Viewport {
  element: RefObject<HTMLDivElement | null>;
  /** While this is undefined, the graph is as wide as there is room for. */
  scale: number | undefined;
  zoom: (factor: number) => void;
  fit: () => void;
  drag: (event: PointerEvent) => void;
}

export function useViewport(): Viewport {
  const element = useRef<HTMLDivElement>(null);
  const [scale, setScale] = useState<number>();

  const zoom = useCallback((factor: number): void => {
    const frame = element.current;
    const drawing = frame?.querySelector("svg");
    if (!frame || !drawing) {
      return;
    }
    const before = drawing.getBoundingClientRect().width / drawing.viewBox.baseVal.width;
    const after = Math.min(MAX_SCALE, Math.max(MIN_SCALE, before * factor));
    // What is in the middle of the frame stays there.
    const left = ((frame.scrollLeft + frame.clientWidth / 2) * after) / before - frame.clientWidth / 2;
    const top = ((frame.scrollTop + frame.clientHeight / 2) * after) / before - frame.clientHeight / 2;
    flushSync(() => setScale(after));
    frame.scrollTo(left, top);
  }, []);

  useEffect(() => {
    const frame = element.current;
    const onWheel = (event: WheelEvent): void => {
      if (event.ctrlKey || event.metaKey) {
        event.preventDefault();
        zoom(ZOOM_STEP ** Math.max(-1, Math.min(1, -event.deltaY / 100)));
      }
    };
    // React's own wheel listener is passive, and so cannot keep the browser from zooming the page.
    frame?.addEventListener("wheel", onWheel, { passive: false });
    return () => frame?.removeEventListener("wheel", onWheel);
  }, [zoom]);

  const drag = (event: PointerEvent): void => {
    if (event.pointerType === "mouse" && event.buttons === 1 && event.target === event.currentTarget) {
      element.current?.scrollBy(-event.movementX, -event.movementY);
    }
  };
  return { element, scale, zoom, fit: () => setScale(undefined), drag };
}
