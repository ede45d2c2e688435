import type { BudgetStanding } from "../api/types";
import { budgetWindow, minute, percent, shortCount, usd } from "../format";

export function shareUsed(budget: BudgetStanding): number {
  const limit = budget.usd ?? budget.tokens;
  return limit ? (budget.used_usd ?? budget.used_tokens ?? 0) / limit : 1;
}

export function BudgetMeter({ budget, owner }: { budget: BudgetStanding; owner?: string }) {
  const share = shareUsed(budget);
  const amounts =
    budget.usd === undefined
      ? `${shortCount(budget.used_tokens ?? 0)} of ${shortCount(budget.tokens ?? 0)} tokens`
      : `${usd(budget.used_usd ?? 0)} of ${usd(budget.usd)}`;
  const text = `${amounts} ${budgetWindow(budget)}`;
  return (
    <div class="budget" title={budget.refills_at ? `Refills ${minute(budget.refills_at)}` : undefined}>
      <div>
        <span>
          {owner && <strong>{owner} </strong>}
          <span class="muted">{text}</span>
        </span>
        <span>{percent(share)}</span>
      </div>
      <progress
        class={share >= 0.95 ? "bad" : share >= 0.8 ? "wary" : undefined}
        value={Math.min(share, 1)}
        aria-label={`${owner ?? "Budget"}: ${text}`}
      />
    </div>
  );
}
