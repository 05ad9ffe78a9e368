// The bodies of the HTTP API, as far as the console reads them.

export interface Fault {
  code: string;
  message: string;
  node?: string;
}

export interface NodeTrace {
  id: string;
  op: string;
  inputs: string[];
  reads?: string[];
  tables?: string[];
  status: "ok" | "skipped" | "failed" | "not_run";
  error?: Fault;
  count: number;
  candidates: { id: string; score: number }[];
  wait_us: number;
  start_us: number;
  end_us: number;
  worker: number;
  member: string;
}

export interface Verdict {
  node: string;
  outcome: "kept" | "absent" | "filtered" | "excluded" | "cut" | "capped" | "missed";
  detail: string;
  position?: number;
}

export interface Candidate {
  id: string;
  score: number;
  channels: Record<string, number>;
  fields?: Record<string, unknown>;
}

export interface Answer {
  error?: Fault;
  results?: Record<string, Candidate[]>;
  release?: string;
  variant?: string;
  coverage?: { shards: number; answered: number };
  degraded?: Fault[];
  warnings?: string[];
  trace?: { nodes: NodeTrace[] };
  why?: Record<string, Verdict[]>;
  why_summary?: Record<string, string[]>;
  trace_id?: string;
  took_ms?: number;
}

export interface Variant {
  name: string;
  dag: string;
  share: number;
}

/** What the query token may know of the release that serves. */
export interface Catalog {
  dags: string[];
  release: string;
  experiments?: Record<string, Variant[]>;
}

export interface TableStatus {
  name: string;
  kind: string;
  rows: number;
  entries: number;
  bytes: number;
  memory_bytes: number;
  built: string;
  age_seconds: number;
  unfolded_updates: number;
  dead_letters: number;
  damaged?: boolean;
  ignored_columns?: Record<string, number>;
  stream?: { topic: string; lag: number; error?: string; gaps?: string[] };
  warnings?: string[];
}

/** A node outside a cluster gives only its url and release. */
export interface Member {
  url: string;
  release: string;
  name?: string;
  shard?: number;
  shards?: number;
  zone?: string;
  rpc?: string;
  releases?: string[] | null;
  ready?: boolean;
  away?: string;
  unreachable?: boolean;
  lag?: number;
}

export interface Status {
  release: string;
  ready: boolean;
  loading?: string;
  unready?: string[];
  failure?: { release?: string; error: string; no_release?: boolean };
  load_troubles?: string[];
  log_error?: string;
  peer_troubles?: string[];
  tables: TableStatus[];
  /** The table that each alias stands for. */
  aliases?: Record<string, string>;
  members?: Member[];
  cluster?: Cluster;
}

/** This node's place in its cluster. */
export interface Cluster {
  name: string;
  member: string;
  shard: number;
  shards: number;
  troubles?: string[];
}

export interface Count {
  name: string;
  window_ns?: number | bigint;
  half_life_ns?: number | bigint;
  sum?: string;
  where?: string;
}

export interface Schema {
  ttl?: { field: string; after_ns: number | bigint };
  counting?: { counts: Count[] };
  fields?: { name: string; type: string; column: string; invert?: boolean }[];
  [setting: string]: unknown;
}

export interface Release {
  release: string;
  current: boolean;
  created?: string;
  cause: string;
  tables: number;
  dags: number;
  models: number;
  bytes: number;
  changes?: string[];
  error?: string;
}
