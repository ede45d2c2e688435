import { useGet } from "../api/hooks";
import type { List, Target } from "../api/types";
import { count, duration, plural } from "../format";
import { linkTo } from "../location";
import { useSession } from "../session";
import { Badge } from "../ui/badge";
import { Page } from "../ui/page";
import { Empty, Loaded } from "../ui/states";
import { type Column, Pair, Table } from "../ui/table";

function healthOf({ breaker, open_for_ms, failures, wait_ms }: Target): [status: string, why?: string] {
  if (breaker === "open")
    return ["ejected", `Its breaker is open for ${plural(Math.ceil(open_for_ms / 1000), "more second")}`];
  if (breaker === "half_open") return ["probing", "The next call decides whether it is back"];
  if (failures) return ["failing", `${plural(failures, "failure")} in a row`];
  return wait_ms ? ["paced", `Calls wait ${duration(wait_ms)} for its rate limit`] : ["healthy"];
}

const COLUMNS: Column<Target>[] = [
  { title: "Model", cell: ({ model }) => <strong>{model}</strong> },
  { title: "Target", cell: (target) => <Pair under={target.target_model}>{target.upstream}</Pair> },
  {
    title: "Health",
    cell: (target) => {
      const [status, why] = healthOf(target);
      return (
        <Pair under={why}>
          <Badge of={status} />
        </Pair>
      );
    },
  },
  { title: "In flight", kind: "number", cell: ({ in_flight }) => count(in_flight) },
  { title: "Latency", kind: "number", cell: ({ latency_ms }) => (latency_ms ? duration(latency_ms) : "–") },
  {
    title: "Calls",
    kind: "actions",
    cell: ({ model, upstream }) => <a href={linkTo("calls", { model, upstream })}>See calls</a>,
  },
];

export function Targets() {
  const targets = useGet<List<Target>>(useSession().admin, "admin/targets", 3000);
  return (
    <Page title="Targets" about="Where each model's calls go, and how this node finds each place.">
      <Loaded query={targets}>
        {({ data }) =>
          data.length ? (
            <div class="card">
              <Table label="Targets" columns={COLUMNS} rows={data} keyOf={(_, index) => index} />
            </div>
          ) : (
            <Empty icon="targets" title="No targets">
              Add a model under <code>models</code> in the config file.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
