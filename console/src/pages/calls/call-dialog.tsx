import { useGet } from "../../api/hooks";
import type { Attempt, Call } from "../../api/types";
import { count, duration, exactUsd, second, words } from "../../format";
import { useSession } from "../../session";
import { Badge } from "../../ui/badge";
import { Dialog } from "../../ui/dialog";
import { Facts } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { type Column, Pair, Table } from "../../ui/table";

export function Outcome({ of: { status, cache, cause, upstream_status } }: { of: Attempt }) {
  const why = cause && [words(cause), upstream_status].filter(Boolean).join(", ");
  return (
    <Pair under={why}>
      <Badge of={cache ? "cached" : status} />
    </Pair>
  );
}

export const tokensOf = ({ input_tokens, output_tokens = 0 }: Attempt) =>
  input_tokens === undefined ? "–" : `${count(input_tokens)} → ${count(output_tokens)}`;

export const timeOf = ({ duration_ms }: Attempt) => (duration_ms === undefined ? "–" : duration(duration_ms));

export function Cost({ of: attempt }: { of: Attempt }) {
  if (attempt.cost_usd === undefined) return <Pair under="held">{exactUsd(attempt.hold_usd)}</Pair>;
  const note = attempt.saved_usd
    ? `saved ${exactUsd(attempt.saved_usd)}`
    : (attempt.passed_hold && "more than was held") || (attempt.estimated && "estimated");
  return <Pair under={note}>{exactUsd(attempt.cost_usd)}</Pair>;
}

const COLUMNS: Column<Attempt>[] = [
  {
    title: "Target",
    cell: (attempt) => <Pair under={attempt.upstream_model}>{attempt.upstream ?? "The cache"}</Pair>,
  },
  { title: "Outcome", cell: (attempt) => <Outcome of={attempt} /> },
  { title: "Time", kind: "number", cell: timeOf },
  { title: "Tokens", kind: "number", cell: tokensOf },
  { title: "Held", kind: "number", cell: ({ hold_usd }) => exactUsd(hold_usd) },
  { title: "Cost", kind: "number", cell: (attempt) => <Cost of={attempt} /> },
];

export function CallDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const query = useGet<Call>(useSession().admin, `v1/calls/${encodeURIComponent(id)}`, 5000);
  return (
    <Dialog title={`Call ${id}`} isWide onClose={onClose}>
      <Loaded query={query}>
        {(call) => (
          <>
            <Facts
              of={{
                Status: <Outcome of={call} />,
                Cost: <Cost of={call} />,
                Started: second(call.started_at),
                Model: call.model,
                Project: call.project,
                Key: call.key,
                Tag: call.tag,
                User: call.user,
                "Input from the provider's cache": call.cache_read_tokens
                  ? `${count(call.cache_read_tokens)} tokens`
                  : null,
                Reasoning: call.reasoning_tokens ? `${count(call.reasoning_tokens)} tokens` : null,
              }}
            />
            <h3>Attempts</h3>
            <Table label="Attempts" columns={COLUMNS} rows={call.attempts} keyOf={(_, index) => index} />
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
