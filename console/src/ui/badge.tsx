import { words } from "../format";

const TONES = {
  good: ["complete", "done", "active", "healthy", "reviewed"],
  busy: ["running", "cached", "info"],
  wary: ["unsettled", "expired", "dormant", "probing", "failing", "paced", "warning"],
  bad: ["failed", "dead_letter", "revoked", "ejected", "error"],
};

/** A status, in words and in the colour that goes with it. */
export function Badge({ of }: { of: string }) {
  const tone = Object.entries(TONES).find(([, statuses]) => statuses.includes(of))?.[0] ?? "";
  return <span class={`badge ${tone}`}>{words(of)}</span>;
}
