import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Notice } from "./Notice";

export function TokenDialog({ refusal, onClose }: { refusal?: string; onClose: (token?: string) => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [token, setToken] = useState("");
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    onClose(token.trim());
  };
  return (
    <dialog ref={dialog} onClose={() => onClose()} aria-label="Token">
      <form onSubmit={submit}>
        <h2>Token</h2>
        {refusal && <Notice title="Refused">{refusal}</Notice>}
        <p class="muted">
          <code>TRAWL_QUERY_TOKEN</code> runs queries. <code>TRAWL_ADMIN_TOKEN</code> also shows tables, releases and
          members. This tab keeps it until it closes; save an empty one to forget it sooner.
        </p>
        <input type="password" aria-label="Token" autocomplete="off" onInput={(e) => setToken(e.currentTarget.value)} />
        <footer>
          <button type="button" onClick={() => onClose()}>
            Cancel
          </button>
          <button class="primary">Save</button>
        </footer>
      </form>
    </dialog>
  );
}
