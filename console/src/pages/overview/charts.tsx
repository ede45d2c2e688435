import type { ComponentChildren } from "preact";
import type { Query } from "../../api/hooks";
import type { Spending } from "../../api/types";
import { count, day, duration, minute, shortCount, usd } from "../../format";
import { Chart } from "../../ui/chart";
import { Card } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/table";
import type { LatencyStep, Range, Step } from "./figures";

interface Props {
  range: Range;
  steps: Step[];
  latency: Query<LatencyStep[]>;
}

function LatencyChart({ range, latency }: Omit<Props, "steps">) {
  const isSampled = latency.data?.some(({ sampled }) => sampled);
  return (
    <Card
      title="Latency"
      about={`Providers' time for a whole answer${isSampled ? ", from a sample of calls" : ""}`}
    >
      <Loaded query={latency}>
        {(steps) => (
          <Chart
            label={`Latency by ${range.by}`}
            kind="lines"
            starts={steps.map(({ start }) => Date.parse(start))}
            isHourly={range.by === "hour"}
            format={duration}
            isWhole
            series={[
              { name: "p50", colour: "--series-1", values: steps.map((step) => step.p50_ms) },
              { name: "p95", colour: "--series-2", values: steps.map((step) => step.p95_ms) },
              { name: "p99", colour: "--series-3", values: steps.map((step) => step.p99_ms) },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

/** Cards for a grid. `budgets` goes beside the chart of spending. */
export function Charts({ range, steps, latency, budgets }: Props & { budgets: ComponentChildren }) {
  const bars = {
    kind: "bars",
    starts: steps.map(({ start }) => start),
    isHourly: range.by === "hour",
  } as const;
  const of = (field: keyof Spending) => steps.map(({ spending }) => spending?.[field] ?? 0);
  return (
    <>
      <Card title="Spend" about={`What was charged each ${range.by}`}>
        <Chart
          {...bars}
          label={`Spend by ${range.by}`}
          format={usd}
          series={[{ name: "Spent", colour: "--series-1", values: of("spent_usd") }]}
        />
      </Card>
      {budgets}
      <Card title="Calls" about="All that were admitted, and those that the cache answered">
        <Chart
          {...bars}
          label={`Calls by ${range.by}`}
          format={shortCount}
          isWhole
          series={[
            { name: "Calls", colour: "--series-2", values: of("calls") },
            { name: "From the cache", colour: "--series-3", values: of("cache_hits") },
          ]}
        />
      </Card>
      <LatencyChart range={range} latency={latency} />
      <Card title="Savings" about="What the cache's answers would have cost">
        <Chart
          {...bars}
          label={`Savings by ${range.by}`}
          format={usd}
          series={[{ name: "Saved", colour: "--series-3", values: of("saved_usd") }]}
        />
      </Card>
    </>
  );
}

/** For those who cannot see or point at a chart. */
export function ChartsAsTable({ range, steps, latency }: Props) {
  const percentile = (name: "p50" | "p95" | "p99"): Column<Step> => ({
    title: name,
    kind: "number",
    cell: (step) => {
      const ms = latency.data?.[steps.indexOf(step)]?.[`${name}_ms`];
      return typeof ms === "number" ? duration(ms) : "–";
    },
  });
  const columns: Column<Step>[] = [
    { title: "From", cell: ({ start }) => (range.by === "hour" ? minute : day)(start) },
    { title: "Spent", kind: "number", cell: ({ spending }) => usd(spending?.spent_usd ?? 0) },
    { title: "Calls", kind: "number", cell: ({ spending }) => count(spending?.calls ?? 0) },
    { title: "From the cache", kind: "number", cell: ({ spending }) => count(spending?.cache_hits ?? 0) },
    { title: "Saved", kind: "number", cell: ({ spending }) => usd(spending?.saved_usd ?? 0) },
    percentile("p50"),
    percentile("p95"),
    percentile("p99"),
  ];
  return (
    <details class="card">
      <summary>The charts as a table</summary>
      <Table label="The charts' figures" columns={columns} rows={steps} keyOf={({ start }) => start} />
    </details>
  );
}
