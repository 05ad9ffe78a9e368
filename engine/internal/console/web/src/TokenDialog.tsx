import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call } from "./api";
import { Notice } from "./Notice";

/** Says why the node does not take a token, or gives undefined if it does. */
async function refusalOf(token: string, admin: boolean): Promise<string | undefined> {
  const { error } = await call(admin ? "v1/status" : "v1/dags", { token, seconds: 10 });
  // A wrong token could have been meant as either, but the node names only the least that would do.
  return !admin && error?.message.includes("TRAWL_QUERY_TOKEN")
    ? "This is neither the node's query token nor its admin token."
    : error?.message;
}

interface Props {
  /** Whether the page in view needs the admin token. */
  admin: boolean;
  /** Whether the node has stopped taking the saved token. */
  expired: boolean;
  onClose: (token?: string) => void;
}

export function TokenDialog({ admin, expired, onClose }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [token, setToken] = useState("");
  const [refusal, setRefusal] = useState(expired ? "The node no longer takes the saved token." : undefined);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = async (event: Event) => {
    event.preventDefault();
    setRefusal(undefined);
    const given = token.trim();
    const refused = given ? await refusalOf(given, admin) : undefined;
    if (refused) setRefusal(refused);
    else onClose(given);
  };
  return (
    <dialog ref={dialog} onClose={() => onClose()} aria-label="Token">
      <form onSubmit={(event) => void submit(event)}>
        <h2>{admin ? "Admin token" : "Token"}</h2>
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
