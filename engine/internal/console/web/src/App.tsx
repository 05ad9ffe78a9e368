import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { savedToken, saveToken, useLatest, useRoute } from "./api";
import { HealthNotices, HealthTags } from "./Health";
import { Notice } from "./Notice";
import { Members } from "./pages/Members";
import { Releases } from "./pages/Releases";
import { Tables } from "./pages/Tables";
import { Panel } from "./Panel";
import { QueryPage } from "./query/QueryPage";
import { TokenDialog } from "./TokenDialog";
import type { Catalog, Status } from "./types";

const pages = ["Query", "Tables", "Releases", "Members"];

function usePage(): string {
  const read = () => pages.find((page) => location.hash === `#${page.toLowerCase()}`) ?? "Query";
  const [page, setPage] = useState(read);
  useLayoutEffect(() => {
    // A step through history that also changes the run is no hashchange.
    for (const event of ["hashchange", "popstate"]) addEventListener(event, () => setPage(read()));
  }, []);
  return page;
}

export function App() {
  const page = usePage();
  const [token, setToken] = useState(savedToken);
  const [askingToken, setAskingToken] = useState(false);
  const { data: status, error } = useRoute<Status>("v1/status", token, true);
  const dags = useRoute<Catalog>("v1/dags", token, true);
  const catalog = useLatest(dags.data);
  const locked = dags.error?.code === "unauthorized";
  const outage = [error, dags.error].find((fault) => fault && fault.code !== "unauthorized");
  const health = { status, catalog: dags.data, outage };
  useEffect(() => {
    if (locked) setAskingToken(true);
  }, [locked]);

  const closeDialog = (given?: string) => {
    if (given !== undefined) {
      saveToken(given);
      setToken(given);
    }
    setAskingToken(false);
  };
  const refusal = page === "Query" ? dags.error : error;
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
        <div class="health">
          <Panel name="The status" of={status}>
            <HealthTags {...health} />
          </Panel>
        </div>
        <button id="token" onClick={() => setAskingToken(true)}>
          {token ? "Change token" : "Token"}
        </button>
      </header>
      <div class="banner">
        <Panel name="The status" of={status}>
          <HealthNotices {...health} />
        </Panel>
        {refusal?.code === "unauthorized" && <Notice title={refusal.code}>{refusal.message}</Notice>}
      </div>
      <Panel name="The Query page" of={catalog}>
        <QueryPage hidden={page !== "Query"} catalog={catalog} version={`${token} ${catalog?.release ?? ""}`} />
      </Panel>
      {page !== "Query" && (
        <main class="page" key={page}>
          <h2>{page}</h2>
          <Panel name={page} of={status}>
            {status && page === "Tables" && <Tables status={status} />}
            {status && page === "Releases" && <Releases status={status} />}
            {status && page === "Members" && <Members status={status} />}
          </Panel>
        </main>
      )}
      {askingToken && <TokenDialog admin={page !== "Query"} expired={locked && token !== ""} onClose={closeDialog} />}
    </>
  );
}
