import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { savedToken, saveToken, useRoute } from "./api";
import { Notice } from "./Notice";
import { Members } from "./pages/Members";
import { Releases } from "./pages/Releases";
import { Tables } from "./pages/Tables";
import { QueryPage } from "./query/QueryPage";
import { TokenDialog } from "./TokenDialog";
import type { Status } from "./types";

const pages = ["Query", "Tables", "Releases", "Members"];

function usePage(): string {
  const read = () => pages.find((page) => location.hash === `#${page.toLowerCase()}`) ?? "Query";
  const [page, setPage] = useState(read);
  useLayoutEffect(() => {
    window.onhashchange = () => setPage(read());
  }, []);
  return page;
}

export function App() {
  const page = usePage();
  const [token, setToken] = useState(savedToken);
  const [askingToken, setAskingToken] = useState(false);
  const { data: status, error } = useRoute<Status>("v1/status", token, 3000);
  // What is read of a release is read again when it, or the right to see it, changes.
  const version = `${token} ${status?.release ?? ""}`;
  const dags = useRoute<{ dags: string[] }>("v1/dags", version);
  useEffect(() => {
    if (dags.error?.code === "unauthorized") setAskingToken(true);
  }, [dags.error]);

  const closeDialog = (given?: string) => {
    if (given !== undefined) {
      saveToken(given);
      setToken(given);
    }
    setAskingToken(false);
  };
  return (
    <>
      <header class="top">
        <h1>
          <img src="console/icon.svg" alt="" /> Trawl
        </h1>
        <nav>
          {pages.map((name) => (
            <a key={name} href={`#${name.toLowerCase()}`} aria-current={name === page ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
        {error?.code === "unavailable" && <span class="tag failed">unreachable</span>}
        {status?.cluster?.troubles && (
          <a class="tag failed" href="#members">
            cluster in trouble
          </a>
        )}
        {status?.loading && <span class="tag cut">loading release {status.loading}</span>}
        {status && (
          <span class={status.ready ? "tag kept" : "tag failed"}>
            {status.ready ? `release ${status.release}` : "not ready"}
          </span>
        )}
        <button id="token" onClick={() => setAskingToken(true)}>
          {token ? "Change token" : "Token"}
        </button>
      </header>
      {status?.failure && (
        <Notice
          title={
            status.failure.release ? `Release ${status.failure.release} failed to load` : "The store cannot be read"
          }
        >
          {status.failure.error}
        </Notice>
      )}
      <QueryPage hidden={page !== "Query"} stored={dags.data?.dags} version={version} />
      {page !== "Query" && (
        <main class="page">
          <h2>{page}</h2>
          {error && <Notice title={error.code}>{error.message}</Notice>}
          {status && page === "Tables" && <Tables tables={status.tables} cluster={status.cluster} version={version} />}
          {status && page === "Releases" && <Releases serving={status.release} version={version} />}
          {status && page === "Members" && <Members members={status.members ?? []} cluster={status.cluster} />}
        </main>
      )}
      {askingToken && <TokenDialog refusal={token && dags.error?.message} onClose={closeDialog} />}
    </>
  );
}
