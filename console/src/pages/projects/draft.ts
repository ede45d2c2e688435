/** Rules as they are typed. Amounts go to Weir as that text: it reads decimals exactly, and words the errors. */
import type { Budget, Member } from "../../api/types";

export interface BudgetDraft {
  amount: string;
  unit: string;
  /** A period, or "rolling". */
  per: string;
  rolling: string;
  timezone: string;
}

export interface Draft {
  budgets: BudgetDraft[];
  limits: Record<string, string>;
  per_call: Record<string, string>;
  models: string;
  expires_at: string;
}

export const NEW_BUDGET: BudgetDraft = {
  amount: "",
  unit: "usd",
  per: "month",
  rolling: "24h",
  timezone: "UTC",
};

const typed = (value: number | string) =>
  typeof value === "string"
    ? value
    : value.toLocaleString("en-US", { useGrouping: false, maximumFractionDigits: 12 });

const allTyped = (values: Record<string, number | string> = {}) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, typed(value)]));

function budgetDraftOf({ usd, tokens, per, rolling, timezone }: Budget): BudgetDraft {
  return {
    amount: typed(usd ?? tokens ?? ""),
    unit: usd === undefined ? "tokens" : "usd",
    per: per ?? "rolling",
    rolling: rolling ?? NEW_BUDGET.rolling,
    timezone: timezone ?? NEW_BUDGET.timezone,
  };
}

export function draftOf(member?: Member): Draft {
  return {
    budgets: member?.budgets?.map(budgetDraftOf) ?? [],
    limits: allTyped(member?.limits),
    per_call: allTyped(member?.per_call),
    models: member?.models?.join(", ") ?? "",
    expires_at: member?.expires_at ?? "",
  };
}

function budgetOf({ amount, unit, per, rolling, timezone }: BudgetDraft) {
  const window =
    per === "rolling" ? { rolling: rolling.trim() } : { per, timezone: timezone.trim() || "UTC" };
  return { [unit]: amount.trim(), ...window };
}

function changedFields(before: Record<string, string>, after: Record<string, string>) {
  const changed = Object.entries(after).filter(([name, value]) => value.trim() !== (before[name] ?? ""));
  return changed.length
    ? Object.fromEntries(changed.map(([name, value]) => [name, value.trim() || null]))
    : undefined;
}

/** A merge patch of only what was changed, so that it undoes nobody else's change and touches nothing that the
 * config file owns. */
export function patchOf(before: Draft, after: Draft) {
  const models = after.models.split(",").flatMap((name) => name.trim() || []);
  const ifChanged = <T>(part: keyof Draft, value: T) =>
    JSON.stringify(before[part]) === JSON.stringify(after[part]) ? undefined : value;
  return {
    budgets: ifChanged("budgets", after.budgets.length ? after.budgets.map(budgetOf) : null),
    limits: changedFields(before.limits, after.limits),
    per_call: changedFields(before.per_call, after.per_call),
    models: ifChanged("models", models.length ? models : null),
    expires_at: ifChanged("expires_at", after.expires_at.trim() || null),
  };
}
