import { withQuery } from "../api/client";
import { useAction, useGet } from "../api/hooks";
import type { Job, List } from "../api/types";
import { count, exactUsd, second } from "../format";
import { amendQuery, linkTo, type Place } from "../location";
import { useSession } from "../session";
import { Badge } from "../ui/badge";
import { Dialog } from "../ui/dialog";
import { type Choices, Segments } from "../ui/fields";
import { Facts, Page } from "../ui/page";
import { Pager, usePages } from "../ui/pager";
import { Empty, Loaded, Problem } from "../ui/states";
import { type Column, Pair, Table } from "../ui/table";

const REFRESH_MS = 3000;
const STATUSES: Choices = [
  ["", "All"],
  ["queued", "Queued"],
  ["running", "Running"],
  ["done", "Done"],
  ["failed", "Failed"],
  ["cancelled", "Cancelled"],
  ["dead_letter", "Dead letters"],
];

const pathOf = (id: string) => `v1/jobs/${encodeURIComponent(id)}`;
const statusOf = (job: Job) => <Badge of={job.dead_letter ? "dead_letter" : job.status} />;

function JobDialog({ id }: { id: string }) {
  const query = useGet<Job>(useSession().admin, pathOf(id), REFRESH_MS);
  return (
    <Dialog title={`Job ${id}`} isWide onClose={() => amendQuery({ job: undefined })}>
      <Loaded query={query}>
        {(job) => (
          <>
            <Facts
              of={{
                Status: statusOf(job),
                Cost: exactUsd(job.cost_usd),
                Kind: job.kind,
                Model: job.model,
                Caller: `${job.project}/${job.key}`,
                Created: second(job.created_at),
                Ended: job.ended_at && second(job.ended_at),
                Runs: job.deliveries,
                "Last call": job.call_id && (
                  <a href={linkTo("calls", { call: job.call_id })}>{job.call_id}</a>
                ),
              }}
            />
            <Problem error={job.error} />
            {job.reason && <p class="notice wary">{job.reason.message}</p>}
            {job.result != null && (
              <pre class="output" tabIndex={0} role="region" aria-label="Result">
                {typeof job.result === "string" ? job.result : JSON.stringify(job.result, null, 2)}
              </pre>
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

function NoJobs({ status }: { status: string }) {
  if (status === "dead_letter")
    return (
      <Empty icon="jobs" title="No dead letters">
        A job that fails on every run that it is allowed waits here, for you to retry.
      </Empty>
    );
  return (
    <Empty icon="jobs" title={status ? `No ${status} jobs` : "No jobs yet"}>
      Any call becomes a job with the header <code>Prefer: respond-async</code>. Batches and reviews are jobs
      too.
    </Empty>
  );
}

export function Jobs({ query: { status = "", job: opened } }: Pick<Place, "query">) {
  const { admin } = useSession();
  const pages = usePages(status);
  const jobs = useGet<List<Job> & { has_more: boolean; last_id: string | null }>(
    admin,
    withQuery("v1/jobs", { status, after: pages.cursor, limit: 50 }),
    REFRESH_MS,
  );
  const action = useAction();
  const button = ({ id }: Job, verb: "Cancel" | "Retry") => (
    <button
      aria-label={`${verb} ${id}`}
      onClick={() =>
        action.run(() => admin.send("POST", `${pathOf(id)}/${verb.toLowerCase()}`).then(jobs.reload))
      }
    >
      {verb}
    </button>
  );
  const columns: Column<Job>[] = [
    {
      title: "Created",
      cell: ({ id, created_at }) => (
        <button class="link" onClick={() => amendQuery({ job: id })}>
          {second(created_at)}
        </button>
      ),
    },
    {
      title: "Status",
      cell: (job) => <Pair under={(job.error ?? job.reason)?.message}>{statusOf(job)}</Pair>,
    },
    { title: "Kind", cell: ({ kind, model }) => <Pair under={model}>{kind}</Pair> },
    { title: "Caller", cell: ({ project, key }) => <Pair under={key}>{project}</Pair> },
    { title: "Runs", kind: "number", cell: ({ deliveries }) => count(deliveries) },
    { title: "Cost", kind: "number", cell: ({ cost_usd }) => exactUsd(cost_usd) },
    {
      title: "Actions",
      kind: "actions",
      cell: (job) =>
        !job.ended_at
          ? button(job, "Cancel")
          : job.status !== "done" && job.kind !== "batch" && button(job, "Retry"),
    },
  ];
  return (
    <Page
      title="Jobs"
      about="Calls, batches and reviews that outlive their connections."
      tools={
        <Segments
          label="Status"
          value={status}
          choices={STATUSES}
          onChange={(value) => amendQuery({ status: value })}
        />
      }
    >
      <Problem error={action.error} />
      <Loaded query={jobs}>
        {({ data }) =>
          data.length ? (
            <div class="card">
              <Table label="Jobs" columns={columns} rows={data} keyOf={({ id }) => id} />
            </div>
          ) : (
            <NoJobs status={status} />
          )
        }
      </Loaded>
      <Pager pages={pages} next={jobs.data?.has_more ? jobs.data.last_id : null} />
      {opened && <JobDialog id={opened} />}
    </Page>
  );
}
