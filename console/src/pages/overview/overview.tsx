import { useCallback } from "preact/hooks";
import { useGet, useQuery } from "../../api/hooks";
import type { List, Spending, Target } from "../../api/types";
import { count, percent, plural, shortCount, usd } from "../../format";
import { amendQuery, linkTo, type Place } from "../../location";
import { useSession } from "../../session";
import { Segments } from "../../ui/fields";
import { Card, Page } from "../../ui/page";
import { ProjectFilter } from "../../ui/pickers";
import { Empty, Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/table";
import { Budgets } from "./budgets";
import { Charts, ChartsAsTable } from "./charts";
import { type Figures, loadFigures, loadLatency, RANGES } from "./figures";

const REFRESH_MS = 15_000;
/** It reads calls where the rest reads sums. */
const LATENCY_REFRESH_MS = 60_000;
const MOST_MODELS = 5;

function Totals({ total }: { total: Spending }) {
  const { spent_usd, calls, input_tokens, output_tokens, saved_usd, cache_hits } = total;
  const tiles = [
    ["Spent", usd(spent_usd), `${usd(calls && spent_usd / calls)} a call`],
    ["Calls", count(calls), `${percent(calls && cache_hits / calls)} from the cache`],
    [
      "Tokens",
      shortCount(input_tokens + output_tokens),
      `${shortCount(input_tokens)} in, ${shortCount(output_tokens)} out`,
    ],
    ["Saved", usd(saved_usd), `by ${plural(cache_hits, "cached answer")}`],
  ];
  return (
    <div class="totals">
      {tiles.map(([name, value, note]) => (
        <div key={name} class="card" role="group" aria-label={`Total ${name}`}>
          <span class="muted">{name}</span>
          <strong>{value}</strong>
          <span class="muted small">{note}</span>
        </div>
      ))}
    </div>
  );
}

function Models({ models, project }: Pick<Figures, "models"> & { project?: string }) {
  const columns: Column<Figures["models"][number]>[] = [
    { title: "Model", cell: ({ model }) => <a href={linkTo("calls", { model, project })}>{model}</a> },
    { title: "Calls", kind: "number", cell: ({ calls }) => count(calls) },
    { title: "Spent", kind: "number", cell: ({ spent_usd }) => usd(spent_usd) },
  ];
  return (
    <Card title="Models" about="Those on which most was spent">
      {models.length ? (
        <Table
          label="Spend by model"
          columns={columns}
          rows={models.slice(0, MOST_MODELS)}
          keyOf={(_, index) => index}
        />
      ) : (
        <p class="muted">None was called in this time.</p>
      )}
    </Card>
  );
}

function Trouble({ unsettledUsd }: { unsettledUsd: number }) {
  const targets = useGet<List<Target>>(useSession().admin, "admin/targets", REFRESH_MS).data?.data ?? [];
  const ejected = targets.filter(({ breaker }) => breaker === "open").length;
  return (
    <>
      {ejected > 0 && (
        <p class="notice bad">
          <span>The breaker is open for {plural(ejected, "target")}.</span>
          <a href={linkTo("targets")}>See targets</a>
        </p>
      )}
      {unsettledUsd > 0 && (
        <p class="notice wary">
          <span>
            A crash left {usd(unsettledUsd)} unsettled. It counts against budgets until you run{" "}
            <code>weir spend --resolve</code>.
          </span>
          <a href={linkTo("calls", { status: "unsettled" })}>See calls</a>
        </p>
      )}
    </>
  );
}

export function Overview({ query }: Pick<Place, "query">) {
  const { admin } = useSession();
  const { project } = query;
  const range = RANGES.find(({ name }) => name === query.range) ?? RANGES[0];
  const figures = useQuery(
    useCallback((signal: AbortSignal) => loadFigures(admin, range, project, signal), [admin, range, project]),
    REFRESH_MS,
  );
  const latency = useQuery(
    useCallback((signal: AbortSignal) => loadLatency(admin, range, project, signal), [admin, range, project]),
    LATENCY_REFRESH_MS,
  );
  const budgets = <Budgets project={project} everyMs={REFRESH_MS} />;
  const tools = (
    <>
      <ProjectFilter value={project} />
      <Segments
        label="Range"
        value={range.name}
        choices={RANGES.map(({ name, title }) => [name, title])}
        onChange={(name) => amendQuery({ range: name })}
      />
    </>
  );
  return (
    <Page title="Overview" about="Where the money and the time go." tools={tools}>
      <Trouble unsettledUsd={figures.data?.total.unsettled_usd ?? 0} />
      <Loaded query={figures}>
        {({ steps, total, models }) => (
          <>
            <Totals total={total} />
            {!total.calls && (
              <Empty icon="overview" title={`No calls in the last ${range.title}`}>
                Point a client at <code>{new URL("v1", location.href).href}</code> with a project's key, or
                try the <a href={linkTo("playground")}>playground</a>.
              </Empty>
            )}
            <div class="halves">
              {total.calls ? (
                <Charts range={range} steps={steps} latency={latency} budgets={budgets} />
              ) : (
                budgets
              )}
              <Models models={models} project={project} />
            </div>
            {total.calls > 0 && <ChartsAsTable range={range} steps={steps} latency={latency} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}
