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

export function RequestForm({ session, stored }: { session: Session; stored: string[] }) {
  const { draft, dag, params, running, change, pick, run } = session;
  const submit = (event: Event) => {
    event.preventDefault();
    void run();
  };
  return (
    <form class="request" onSubmit={submit}>
      <div class="row">
        <select id="dag" aria-label="DAG" value={draft.name} onChange={(e) => pick(e.currentTarget.value)}>
          {stored.map((name) => (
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
      {params.map(({ name, type, fallback }) => (
        <Field
          key={name}
          id={`param-${name}`}
          label={name}
          hint={type}
          long={fallback?.startsWith("[{")}
          value={draft.values.get(name) ?? fallback ?? ""}
          placeholder={fallback ?? "required"}
          onInput={(text) => change({ values: new Map(draft.values).set(name, text) })}
        />
      ))}
      {/* Drawn before the DAG has come, these would be pushed from under the pointer by its parameters. */}
      {Object.keys(dag).length > 0 && <Extras session={session} />}
      {draft.name && draft.edited !== undefined && (
        <p class="edited">
          Edited here; the stored DAG is unchanged.{" "}
          <button id="revert" type="button" class="link" onClick={() => change({ edited: undefined })}>
            Revert
          </button>
        </p>
      )}
    </form>
  );
}
