import type { ComponentChildren } from "preact";

export function Notice({ title, mild, children }: { title: string; mild?: boolean; children: ComponentChildren }) {
  return (
    <p class={mild ? "notice cut" : "notice failed"} role="alert">
      <strong>{title}</strong> {children}
    </p>
  );
}
