import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Layout } from "./layout";

/** Text is too small to read below this zoom, so a larger graph fits only its width, and scrolls. */
const legible = 0.68;

/** Zooms a scrolling pane, and pans it by dragging. */
export function useViewport({ width, height }: Layout) {
  const pane = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState({ width: 0, height: 0 });
  const [chosen, choose] = useState<number>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      if (pane.current) setRoom({ width: pane.current.offsetWidth - 2, height: pane.current.offsetHeight - 2 });
    });
    if (pane.current) observer.observe(pane.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => choose(undefined), [width, height]);

  const fitting = Math.min(1.1, room.width / width || 1, room.height / height || 1);
  const zoom = chosen ?? (fitting >= legible ? fitting : Math.max(legible, Math.min(1, (room.width - 20) / width)));
  const zoomBy = (factor: number) => choose(Math.min(2, Math.max(Math.min(fitting, 0.3), zoom * factor)));

  // Zooming keeps the middle of the pane where it is.
  const before = useRef(zoom);
  useLayoutEffect(() => {
    const [element, grown] = [pane.current, zoom / before.current - 1];
    before.current = zoom;
    element?.scrollBy((element.scrollLeft + room.width / 2) * grown, (element.scrollTop + room.height / 2) * grown);
  }, [zoom]);

  const handlers = {
    onWheel(event: WheelEvent) {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoomBy(Math.exp(-event.deltaY / 400));
    },
    onPointerMove({ buttons, pointerType, movementX, movementY }: PointerEvent) {
      if (buttons === 1 && pointerType === "mouse") pane.current?.scrollBy(-movementX, -movementY);
    },
  };
  return { pane, zoom, zoomBy, fit: () => choose(fitting), handlers };
}
