import { stringify } from "../json";
import { type Param, tableKeyedBy } from "./document";
import { Examples } from "./Examples";
import { paramText } from "./request";
import type { Session } from "./useSession";

interface FieldProps {
  id: string;
  label: string;
  hint?: string;
  value: string;
  placeholder?: string;
  long?: boolean;
  onInput: (text: string) => void;
}

function Field({ id, label, hint, value, placeholder, long, onInput }: FieldProps) {
  const shared = {
    id,
    value,
    placeholder,
    spellcheck: false,
    onInput: (e: { currentTarget: { value: string } }) => onInput(e.currentTarget.value),
  };
  return (
    <div class="field">
      <label for={id} title={label}>
        {label} <small>{hint}</small>
      </label>
      {long ? <textarea rows={3} {...shared} /> : <input {...shared} />}
    </div>
  );
}

/** What a request holds besides its DAG and parameters. */
function Extras({ session: { draft, change } }: { session: Session }) {
  return (
    <>
      <hr />
      <Field
        id="why"
        label="Why?"
        value={draft.why}
        placeholder="an id, or several: a, b"
        onInput={(why) => change({ why })}
      />
      <details>
        <summary>Options</summary>
        <Field
          id="timeout"
          label="timeout_ms"
          value={draft.timeout}
          placeholder="500"
          onInput={(timeout) => change({ timeout })}
        />
        <Field
          id="now"
          label="now"
          value={draft.now}
          placeholder="2026-01-31T09:00:00Z"
          onInput={(now) => change({ now })}
        />
        <label class="field">
          partial{" "}
          <input
            type="checkbox"
            checked={draft.partial}
            onChange={(e) => change({ partial: e.currentTarget.checked })}
          />
        </label>
      </details>
    </>
  );
}

function ParamField({ session, param, version }: { session: Session; param: Param; version: string }) {
  const { draft, dag, params, change } = session;
  const { name, type, fallback } = param;
  const declared = params.includes(param);
  const set = (text: string) => {
    const [values, pasted] = [new Map(draft.values), new Map(draft.pasted)];
    pasted.delete(name);
    if (declared) values.set(name, text);
    else if (text) pasted.set(name, stringify(text));
    change({ values, pasted });
  };
  const table = tableKeyedBy(dag, name);
  return (
    <>
      <Field
        id={`param-${name}`}
        label={name}
        hint={declared ? type : "unknown"}
        long={fallback?.startsWith("[{")}
        value={paramText(draft, param)}
        placeholder={fallback ?? "required"}
        onInput={set}
      />
      {table && <Examples table={table} version={version} onPick={set} />}
    </>
  );
}

function VariantField({ session: { draft, stored, change } }: { session: Session }) {
  const names = new Set([...stored.variants.map(({ name }) => name), draft.variant].filter(Boolean));
  if (names.size === 0 || draft.edited !== undefined) return null;
  return (
    <div class="field">
      <label for="variant">variant</label>
      <select id="variant" value={draft.variant} onChange={(e) => change({ variant: e.currentTarget.value })}>
        <option value="">the caller's own</option>
        {[...names].map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </div>
  );
}

export function RequestForm({ session, names, version }: { session: Session; names: string[]; version: string }) {
  const { draft, dag, params, last, running, change, pick, run } = session;
  const loaded = Object.keys(dag).length > 0;
  const unknown = [...draft.pasted.keys()].filter((name) => loaded && !params.some((param) => param.name === name));
  const submit = (event: Event) => {
    event.preventDefault();
    void run();
  };
  return (
    <form class="request" onSubmit={submit}>
      <div class="row">
        <select id="dag" aria-label="DAG" value={draft.name} onChange={(e) => pick(e.currentTarget.value)}>
          {[...new Set([...names, draft.name])].filter(Boolean).map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
          <option value="">Paste a DAG or a request…</option>
        </select>
        <button id="run" class="primary" aria-busy={running} title="Ctrl+Enter or ⌘+Enter, from anywhere">
          Run
        </button>
      </div>
      <VariantField session={session} />
      {[...params, ...unknown.map((name) => ({ name, type: "string" }))].map((param) => (
        <ParamField key={param.name} session={session} param={param} version={version} />
      ))}
      {/* Drawn before the DAG has come, these would be pushed from under the pointer by its parameters. */}
      {loaded && <Extras session={session} />}
      {draft.others && (
        <p class="edited">
          Also sent: <code>{draft.others}</code>{" "}
          <button type="button" class="link" onClick={() => change({ others: "" })}>
            Remove
          </button>
        </p>
      )}
      {draft.name && draft.edited !== undefined && (
        <p class="edited">
          Edited here; the stored DAG is unchanged.{" "}
          <button id="revert" type="button" class="link" onClick={() => change({ edited: undefined })}>
            Revert
          </button>
        </p>
      )}
      {last && last.unlinked.length > 0 && (
        <p id="unlinked" class="muted">
          The address of this run lacks {last.unlinked.join(" and ")}. To share it, copy the request from the JSON tab.
        </p>
      )}
    </form>
  );
}
