import { useCallback, useEffect, useMemo, useState } from "preact/hooks";
import { useQuery } from "../../api/hooks";
import type { Call } from "../../api/types";
import { minute, plural, second } from "../../format";
import { amendQuery, linkTo, type Place } from "../../location";
import { useSession } from "../../session";
import { choicesOf, SelectField, TextField } from "../../ui/fields";
import { Page } from "../../ui/page";
import { Pager, usePages } from "../../ui/pager";
import { ProjectFilter, useModels } from "../../ui/pickers";
import { Empty, Loaded } from "../../ui/states";
import { type Column, Pair, Table } from "../../ui/table";
import { CallDialog, Cost, Outcome, timeOf, tokensOf } from "./call-dialog";
import { type Filters, findCalls, PAGE_SIZE } from "./search";

const STATUSES = ["complete", "failed", "cancelled", "running", "unsettled"];

function whereTo({ upstream, attempts }: Call): string {
  return [upstream, attempts.length > 1 && plural(attempts.length, "attempt")].filter(Boolean).join(" · ");
}

const COLUMNS: Column<Call>[] = [
  {
    title: "Started",
    cell: ({ id, started_at }) => (
      <button class="link" onClick={() => amendQuery({ call: id })}>
        {second(started_at)}
      </button>
    ),
  },
  { title: "Status", cell: (call) => <Outcome of={call} /> },
  { title: "Model", cell: (call) => <Pair under={whereTo(call)}>{call.model}</Pair> },
  {
    title: "Caller",
    cell: ({ project, key, tag, user }) => (
      <Pair under={[key, tag, user].filter(Boolean).join(" · ")}>{project}</Pair>
    ),
  },
  { title: "Tokens", kind: "number", cell: tokensOf },
  { title: "Time", kind: "number", cell: timeOf },
  { title: "Cost", kind: "number", cell: (call) => <Cost of={call} /> },
];

function FilterBar({ search = "", status = "", project, model = "", upstream }: Filters) {
  const models = useModels(useSession().admin);
  const [draft, setDraft] = useState(search);
  useEffect(() => setDraft(search), [search]);
  const submit = (event: Event) => {
    event.preventDefault();
    amendQuery({ search: draft.trim() });
  };
  return (
    <div class="filters">
      <form role="search" onSubmit={submit}>
        <TextField
          label="Search calls"
          isBare
          placeholder="Request id, key, model, tag or user"
          value={draft}
          onChange={setDraft}
        />
        <button>Search</button>
      </form>
      <ProjectFilter value={project} />
      <SelectField
        label="Model"
        isBare
        value={model}
        choices={[["", "All models"], ...choicesOf(models)]}
        onChange={(value) => amendQuery({ model: value })}
      />
      <SelectField
        label="Status"
        isBare
        value={status}
        choices={[["", "Any status"], ...choicesOf(STATUSES)]}
        onChange={(value) => amendQuery({ status: value })}
      />
      {upstream && (
        <SelectField
          label="Upstream"
          isBare
          value={upstream}
          choices={[["", "All upstreams"]]}
          onChange={(value) => amendQuery({ upstream: value })}
        />
      )}
    </div>
  );
}

export function Calls({ query: { search, status, project, model, upstream, call } }: Pick<Place, "query">) {
  const { admin } = useSession();
  const filters = useMemo(
    () => ({ search, status, project, model, upstream }),
    [search, status, project, model, upstream],
  );
  const pages = usePages(JSON.stringify(filters));
  const { cursor } = pages;
  const calls = useQuery(
    useCallback((signal: AbortSignal) => findCalls(admin, filters, cursor, signal), [admin, filters, cursor]),
  );
  return (
    <Page
      title="Calls"
      about="Every call that was admitted, newest first."
      tools={<button onClick={calls.reload}>Refresh</button>}
    >
      <FilterBar {...filters} />
      <Loaded query={calls}>
        {({ data, searched_to }) => (
          <>
            {data.length ? (
              <div class="card">
                <Table label="Calls" columns={COLUMNS} rows={data} keyOf={({ id }) => id} />
              </div>
            ) : Object.values(filters).some(Boolean) || cursor ? (
              <Empty icon="calls" title="No calls match">
                A call that was refused before it was sent has no record.{" "}
                <a href={linkTo("calls")}>Clear the filters</a>.
              </Empty>
            ) : (
              <Empty icon="calls" title="No calls yet">
                Each will be here with its attempts and its cost. Make one in the{" "}
                <a href={linkTo("playground")}>playground</a>.
              </Empty>
            )}
            {searched_to && data.length < PAGE_SIZE && (
              <p class="notice">Searched back to {minute(searched_to)}. Choose Older to go on.</p>
            )}
          </>
        )}
      </Loaded>
      <Pager pages={pages} next={calls.data?.next} />
      {call && <CallDialog id={call} onClose={() => amendQuery({ call: undefined })} />}
    </Page>
  );
}
