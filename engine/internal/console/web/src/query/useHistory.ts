// Each run is an entry of the browser's history. The entry holds the whole draft, and its address as much as fits.

import { useLayoutEffect, useRef } from "preact/hooks";
import { type Draft, fromLink, savedEdits, toLink } from "./draft";

export interface Visit {
  draft: Draft;
  /** Whether it is all of a run, which can then be made again. */
  whole: boolean;
  /** What the link that it came by could not hold. */
  lacks: string[];
}

const keptDraft = () => (history.state ?? undefined) as Draft | undefined;

const fingerprint = (draft?: Draft) =>
  draft &&
  JSON.stringify([draft.edited, [...draft.values], [...draft.pasted], draft.others, draft.why, String(toLink(draft))]);

function currentVisit(): Visit {
  const kept = keptDraft();
  if (kept) return { draft: kept, whole: true, lacks: [] };
  const link = new URLSearchParams(location.search);
  const lacks = link.getAll("lacks");
  return { draft: fromLink(link), whole: link.has("dag") && lacks.length === 0, lacks };
}

/** What the page opens with. Edits outlive a reload, whether or not they were run. */
export function firstVisit(): Visit {
  const visit = currentVisit();
  return { ...visit, draft: { ...visit.draft, edited: savedEdits(visit.draft.name) ?? visit.draft.edited } };
}

/** Calls onVisit when Back or Forward leads to another run. Returns the function that records a run. */
export function useHistory(onVisit: (visit: Visit) => void): (draft: Draft) => void {
  const shown = useRef({ search: location.search, draft: keptDraft() });
  useLayoutEffect(() => {
    window.onpopstate = () => {
      const [before, draft] = [shown.current, keptDraft()];
      // A link to another page of the console makes an entry with no draft.
      if (!draft && location.search === before.search) {
        history.replaceState(before.draft, "");
        return;
      }
      shown.current = { search: location.search, draft };
      if (!draft || fingerprint(draft) !== fingerprint(before.draft)) onVisit(currentVisit());
    };
  });
  return (draft) => {
    const [before, address] = [keptDraft(), `?${toLink(draft).toString()}${location.hash}`];
    if (before && fingerprint(before) !== fingerprint(draft)) history.pushState(draft, "", address);
    else history.replaceState(draft, "", address);
    shown.current = { search: location.search, draft };
  };
}
