import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { Notice } from "./Notice";

interface Props {
  name: string;
  /** What it draws. When that changes, a panel that has failed is tried again. */
  of: unknown;
  children: ComponentChildren;
}

/** Keeps an error in drawing from the rest of the page. */
export function Panel({ name, of, children }: Props) {
  const [error, retry] = useErrorBoundary() as [Error | undefined, () => void];
  useLayoutEffect(retry, [of]);
  return error ? <Notice title={`${name} cannot be drawn`}>{String(error)}</Notice> : <>{children}</>;
}
