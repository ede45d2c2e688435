/** Loads what the overview shows, with a row for every step of the range, whether or not it had calls. */
import { ApiError, type Client, withQuery } from "../../api/client";
import type { Latency, List, Report, Spending } from "../../api/types";

const HOUR_MS = 3_600_000;

export const RANGES = [
  { name: "24h", title: "24 hours", by: "hour", steps: 24 },
  { name: "7d", title: "7 days", by: "day", steps: 7 },
  { name: "30d", title: "30 days", by: "day", steps: 30 },
] as const;

export type Range = (typeof RANGES)[number];

export interface Step {
  start: number;
  spending?: Spending;
}

export interface Figures {
  steps: Step[];
  total: Spending;
  models: Report["data"];
}

/** Oldest first. The last step is the one that has now in it. */
function startsOf({ by, steps }: Range): number[] {
  const now = new Date();
  return Array.from({ length: steps }, (_, i) =>
    by === "hour"
      ? (Math.floor(now.getTime() / HOUR_MS) + i + 1 - steps) * HOUR_MS
      : new Date(now.getFullYear(), now.getMonth(), now.getDate() + i + 1 - steps).getTime(),
  );
}

/** As a report names it: an hour in UTC, and a day in the browser's zone. */
function nameOf({ by }: Range, start: number): string {
  if (by === "hour") return `${new Date(start).toISOString().slice(0, 16)}+0000`;
  return new Date(start - new Date(start).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

export async function loadFigures(
  admin: Client,
  range: Range,
  project: string | undefined,
  signal: AbortSignal,
): Promise<Figures> {
  const starts = startsOf(range);
  const from = new Date(Math.min(...starts)).toISOString();
  const report = (by: string, timezone?: string) =>
    admin.get<Report>(withQuery("admin/spend", { by, from, project, timezone }), signal);
  const zone = range.by === "day" ? Intl.DateTimeFormat().resolvedOptions().timeZone : undefined;
  const [overTime, byModel] = await Promise.all([
    // Browsers still use some names of zones that newer systems have dropped.
    report(range.by, zone).catch((error: unknown) => {
      if (error instanceof ApiError && error.param === "timezone") return report(range.by);
      throw error;
    }),
    report("model"),
  ]);
  const rows = new Map(overTime.data.map((row) => [row[range.by], row]));
  return {
    steps: starts.map((start) => ({ start, spending: rows.get(nameOf(range, start)) })),
    total: overTime.total,
    models: byModel.data.sort((a, b) => b.spent_usd - a.spent_usd),
  };
}

export type LatencyStep = Latency & { start: string };

export async function loadLatency(
  admin: Client,
  range: Range,
  project: string | undefined,
  signal: AbortSignal,
) {
  const from = new Date(Math.min(...startsOf(range))).toISOString();
  const path = withQuery("admin/latency", { from, step: range.by === "hour" ? "1h" : "24h", project });
  return (await admin.get<List<LatencyStep>>(path, signal)).data;
}
