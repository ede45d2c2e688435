import { useCallback } from "preact/hooks";
import { useQuery } from "../../api/hooks";
import { plural } from "../../format";
import { linkTo } from "../../location";
import { useSession } from "../../session";
import { BudgetMeter, shareUsed } from "../../ui/budget";
import { Card } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { fullName, loadMembers } from "../projects/members";

const MOST_SHOWN = 5;

export function Budgets({ project, everyMs }: { project?: string; everyMs: number }) {
  const { admin } = useSession();
  const load = useCallback((signal: AbortSignal) => loadMembers(admin, signal), [admin]);
  const members = useQuery(load, everyMs);
  return (
    <Card
      title="Budgets"
      about="The fullest first, each in its own period"
      tools={<a href={linkTo("projects")}>Manage</a>}
    >
      <Loaded query={members}>
        {({ gateway, projects, keys }) => {
          const owners = [...projects, ...keys.filter(({ status }) => status === "active")].filter(
            (member) => !project || (member.project ?? member.name) === project,
          );
          const budgets = [gateway, ...owners]
            .flatMap((member) => member.usage.budgets.map((budget) => ({ owner: fullName(member), budget })))
            .sort((a, b) => shareUsed(b.budget) - shareUsed(a.budget));
          if (!budgets.length) return <p class="muted">No budget is set, so nothing limits spending.</p>;
          return (
            <div class="stack">
              {budgets.slice(0, MOST_SHOWN).map((each, index) => (
                <BudgetMeter key={index} {...each} />
              ))}
              {budgets.length > MOST_SHOWN && (
                <p class="muted small">And {plural(budgets.length - MOST_SHOWN, "other")}.</p>
              )}
            </div>
          );
        }}
      </Loaded>
    </Card>
  );
}
