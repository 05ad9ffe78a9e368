import type { ComponentChildren } from "preact";

interface Props {
  names: string[];
  current: string;
  onPick: (name: string) => void;
  children: ComponentChildren;
}

export function Tabs({ names, current, onPick, children }: Props) {
  const move = ({ key }: KeyboardEvent) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const next = step && names.at((names.indexOf(current) + step) % names.length);
    if (!next) return;
    onPick(next);
    document.getElementById(`tab-${next}`)?.focus();
  };
  return (
    <section class="tabs">
      <div role="tablist" onKeyDown={move}>
        {names.map((name) => (
          <button
            key={name}
            id={`tab-${name}`}
            role="tab"
            aria-selected={name === current}
            tabIndex={name === current ? 0 : -1}
            onClick={() => onPick(name)}
          >
            {name}
          </button>
        ))}
      </div>
      <div key={current} role="tabpanel" aria-labelledby={`tab-${current}`} tabIndex={0}>
        {children}
      </div>
    </section>
  );
}
