/** The parts of the API's replies that the console reads. */

export interface List<T> {
  data: T[];
}

export interface Budget {
  usd?: number;
  tokens?: number;
  per?: string;
  rolling?: string;
  timezone?: string;
}

export interface BudgetStanding extends Budget {
  scope: "gateway" | "project" | "key";
  used_usd?: number;
  used_tokens?: number;
  refills_at: string | null;
}

export interface Usage {
  project?: string | null;
  spent_usd: number;
  unsettled_usd: number;
  calls: number;
  budgets: BudgetStanding[];
}

/** The gateway, which has no name; a project; or a key, which has a `project`. */
export interface Member {
  name: string | null;
  project?: string;
  /** The secret, in the one reply that has it. */
  key?: string;
  status?: "active" | "expired" | "dormant" | "revoked";
  source: "file" | "api" | "both";
  budgets?: Budget[];
  limits?: Record<string, number | string>;
  per_call?: Record<string, number>;
  models?: string[];
  expires_at?: string;
  usage: Usage;
}

export interface Spending {
  calls: number;
  input_tokens: number;
  output_tokens: number;
  spent_usd: number;
  unsettled_usd: number;
  cache_hits: number;
  saved_usd: number;
}

export interface Report extends List<Spending & { hour?: string; day?: string; model?: string }> {
  total: Spending;
}

export interface Latency {
  sampled: boolean;
  p50_ms: number | null;
  p95_ms: number | null;
  p99_ms: number | null;
}

export interface Target {
  model: string;
  upstream: string;
  target_model: string;
  breaker: "closed" | "open" | "half_open";
  open_for_ms: number;
  failures: number;
  wait_ms: number;
  in_flight: number;
  latency_ms: number;
}

export interface Attempt {
  id: string;
  status: string;
  project: string;
  key: string;
  model: string;
  upstream: string | null;
  upstream_model: string | null;
  tag: string | null;
  user: string | null;
  started_at: string;
  hold_usd: number;
  cache?: string;
  saved_usd?: number;
  // The rest come once it has ended.
  cause?: string | null;
  upstream_status?: number;
  duration_ms?: number;
  cost_usd?: number;
  estimated?: boolean;
  passed_hold?: boolean;
  input_tokens?: number;
  output_tokens?: number;
  cache_read_tokens?: number;
  reasoning_tokens?: number;
}

export interface Call extends Attempt {
  attempts: Attempt[];
}

export interface Complaint {
  code?: string;
  message: string;
}

export interface Job {
  id: string;
  status: "queued" | "running" | "done" | "failed" | "cancelled";
  kind: string;
  project: string;
  key: string;
  model: string | null;
  dead_letter: boolean;
  deliveries: number;
  cost_usd: number;
  call_id: string | null;
  created_at: string;
  ended_at: string | null;
  error: Complaint | null;
  reason: Complaint | null;
  result?: unknown;
}

export interface Finding {
  id: number;
  path: string | null;
  line: number | null;
  end_line: number | null;
  side: "old" | "new" | null;
  severity: "info" | "warning" | "error";
  category: string;
  message: string;
  source: "model" | "cache" | "secrets";
}

export interface Review {
  status: Job["status"];
  findings?: Finding[] | null;
  files?: { path: string; status: string; reason: string | null }[] | null;
  summary?: { text: string } | null;
  est_cost_usd?: number;
  error?: Complaint | null;
}
