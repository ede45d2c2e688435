import { useCallback, useState } from "preact/hooks";
import { useQuery } from "../../api/hooks";
import type { Member } from "../../api/types";
import { date, plural, usd } from "../../format";
import { useSession } from "../../session";
import { Badge } from "../../ui/badge";
import { BudgetMeter } from "../../ui/budget";
import { TextField } from "../../ui/fields";
import { Icon } from "../../ui/icon";
import { Card, Page } from "../../ui/page";
import { Empty, Loaded } from "../../ui/states";
import { type Column, Pair, Table } from "../../ui/table";
import { type Change, ChangeDialog } from "./changes";
import { fullName, loadMembers, scopeOf } from "./members";

interface Props {
  member: Member;
  begin: (change: Change) => void;
}

const VERBS = { add: "New key", edit: "Edit", rotate: "Rotate", revoke: "Revoke", remove: "Remove" };

/** Those that the API would take. The config file may own some parts of the gateway's rules and not others. */
function changesOf(member: Member): Change["kind"][] {
  const isOurs = member.source !== "file";
  const isLive = member.status !== "revoked" && member.status !== "dormant";
  const scope = scopeOf(member);
  const offered: [Change["kind"], boolean][] = [
    ["add", scope === "project" && isLive],
    ["edit", scope === "gateway" || (isOurs && isLive)],
    ["rotate", isOurs && member.status === "active"],
    ["revoke", scope === "key" && member.status !== "revoked"],
    ["remove", scope !== "gateway" && isOurs],
  ];
  return offered.flatMap(([kind, isOffered]) => (isOffered ? kind : []));
}

function Actions({ member, begin }: Props) {
  return (
    <div class="tools">
      {changesOf(member).map((kind) => (
        <button
          key={kind}
          class={member.project ? "quiet" : undefined}
          aria-label={`${VERBS[kind]}: ${fullName(member)}`}
          onClick={() => begin({ kind, member })}
        >
          {VERBS[kind]}
        </button>
      ))}
    </div>
  );
}

function Meters({ member }: Pick<Props, "member">) {
  if (!member.usage.budgets.length) return <p class="muted">No budget of its own</p>;
  return (
    <div class="meters">
      {member.usage.budgets.map((budget, index) => (
        <BudgetMeter key={index} budget={budget} />
      ))}
    </div>
  );
}

function notesOn({ source, models, expires_at }: Member): string[] {
  return [
    source === "api" ? "" : `${source === "both" ? "partly " : ""}set in the config file`,
    models ? `only ${models.join(", ")}` : "",
    expires_at ? `until ${date(expires_at)}` : "",
  ].filter(Boolean);
}

function MemberCard({ member, keys, begin }: Props & { keys?: Member[] }) {
  const { spent_usd, calls } = member.usage;
  const columns: Column<Member>[] = [
    {
      title: "Key",
      cell: (key) => (
        <Pair under={notesOn(key).join(" · ")}>
          <strong>{key.name}</strong>
        </Pair>
      ),
    },
    { title: "Status", cell: ({ status = "" }) => <Badge of={status} /> },
    { title: "Budgets", cell: (key) => <Meters member={key} /> },
    {
      title: "Spent",
      kind: "number",
      cell: ({ usage }) => <Pair under={plural(usage.calls, "call")}>{usd(usage.spent_usd)}</Pair>,
    },
    { title: "Actions", kind: "actions", cell: (key) => <Actions member={key} begin={begin} /> },
  ];
  const about = [
    keys ? member.status : "All projects together",
    `${usd(spent_usd)} spent in ${plural(calls, "call")}`,
    ...notesOn(member),
  ];
  return (
    <Card
      title={fullName(member)}
      about={about.filter(Boolean).join(" · ")}
      tools={<Actions member={member} begin={begin} />}
    >
      <Meters member={member} />
      {keys?.length === 0 && <p class="muted">It has no keys yet, so nothing can call through it.</p>}
      {!!keys?.length && (
        <div class="keys">
          <Table label={`Keys of ${member.name}`} columns={columns} rows={keys} keyOf={fullName} />
        </div>
      )}
    </Card>
  );
}

export function Projects() {
  const { admin } = useSession();
  const members = useQuery(
    useCallback((signal: AbortSignal) => loadMembers(admin, signal), [admin]),
    15_000,
  );
  const [change, setChange] = useState<Change>();
  const [filter, setFilter] = useState("");
  const fits = (member: Member) => fullName(member).toLowerCase().includes(filter.trim().toLowerCase());
  const gateway = members.data?.gateway;
  const tools = gateway && (
    <>
      <TextField
        label="Find a project or key"
        isBare
        placeholder="Find a project or key"
        value={filter}
        onChange={setFilter}
      />
      <button class="primary" onClick={() => setChange({ kind: "add", member: gateway })}>
        <Icon name="plus" /> New project
      </button>
    </>
  );
  return (
    <Page title="Projects" about="Who may call, and how much they may spend." tools={tools}>
      <Loaded query={members}>
        {({ gateway, projects, keys }) => {
          const shown = projects
            .map((member) => ({
              member,
              keys: keys.filter((key) => key.project === member.name && fits(key)),
            }))
            .filter((project) => fits(project.member) || project.keys.length);
          return (
            <>
              {!filter && <MemberCard member={gateway} begin={setChange} />}
              {shown.map((project) => (
                <MemberCard key={project.member.name} {...project} begin={setChange} />
              ))}
              {!shown.length && (
                <Empty icon="projects" title={filter ? "Nothing has that name" : "No projects yet"}>
                  A project owns keys, budgets and limits. Make one for each team or application.
                </Empty>
              )}
            </>
          );
        }}
      </Loaded>
      {change && <ChangeDialog {...change} onChanged={members.reload} onClose={() => setChange(undefined)} />}
    </Page>
  );
}
