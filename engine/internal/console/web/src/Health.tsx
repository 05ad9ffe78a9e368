// How the node stands, as every page shows it.

import { Notice } from "./Notice";
import type { Catalog, Fault, Member, Status } from "./types";

export interface Health {
  /** Only the admin token may read it. */
  status?: Status;
  catalog?: Catalog;
  /** Why the node cannot be asked. */
  outage?: Fault;
}

/** The newest release that any member holds, or that this node has failed to load. */
export function newestRelease({ members = [], failure, release }: Status): string {
  const known = [release, failure?.release ?? "", ...members.flatMap((m) => m.releases ?? [])];
  return known.reduce((a, b) => (Number(b) > Number(a) ? b : a));
}

export function isBehind(member: Member, newest: string): boolean {
  return newest !== "" && !(member.releases ?? [member.release]).includes(newest);
}

function MembersTag({ status }: { status: Status }) {
  const newest = newestRelease(status);
  const behind = status.cluster && status.members?.some((member) => isBehind(member, newest));
  const trouble = status.cluster?.troubles ? "cluster in trouble" : status.peer_troubles && "a peer is down";
  if (!trouble && !behind) return null;
  return (
    <a class={trouble ? "tag failed" : "tag cut"} href="#members">
      {trouble ?? `release ${newest} is not on every member`}
    </a>
  );
}

export function HealthTags({ status, catalog, outage }: Health) {
  if (outage) return <span class="tag failed">unreachable</span>;
  if (!status) return catalog?.release ? <span class="tag">release {catalog.release}</span> : null;
  return (
    <>
      <MembersTag status={status} />
      {status.loading && <span class="tag cut">loading release {status.loading}</span>}
      <span class={status.ready ? "tag kept" : "tag failed"}>
        {status.ready ? `release ${status.release}` : "not ready"}
      </span>
    </>
  );
}

function failureTitle({ release, no_release }: NonNullable<Status["failure"]>): string {
  if (no_release) return "No release yet";
  return release ? `Release ${release} does not serve` : "The store cannot be read";
}

export function HealthNotices({ status, catalog, outage }: Health) {
  if (outage) return <Notice title="Unreachable">{outage.message}</Notice>;
  if (!status) {
    return catalog?.release === "" ? (
      <Notice title="No release serves" mild>
        If nothing has been built yet, run <code>trawl build</code>. The admin token shows the cause.
      </Notice>
    ) : null;
  }
  const { failure, unready = [], load_troubles = [], log_error } = status;
  const notices = (title: string, texts: string[]) =>
    texts.map((text) => (
      <Notice key={text} title={title}>
        {text}
      </Notice>
    ));
  return (
    <>
      {failure && (
        <Notice title={failureTitle(failure)} mild={failure.no_release}>
          {failure.error}
        </Notice>
      )}
      {notices(
        "Not ready",
        unready.filter((text) => text !== failure?.error),
      )}
      {notices(`Release ${status.loading ?? ""} is held up`, load_troubles)}
      {log_error && <Notice title="Updates are refused">{log_error}</Notice>}
    </>
  );
}
