import { useState } from "preact/hooks";
import type { Member } from "../../api/types";
import { FormDialog } from "../../ui/dialog";
import { type Choices, SelectField, TextField } from "../../ui/fields";
import { Icon } from "../../ui/icon";
import { type BudgetDraft, type Draft, draftOf, NEW_BUDGET, patchOf } from "./draft";
import type { Scope } from "./members";

const UNITS: Choices = [
  ["usd", "US dollars"],
  ["tokens", "Tokens"],
];
const PERIODS: Choices = [
  ["hour", "Hour"],
  ["day", "Day"],
  ["week", "Week"],
  ["month", "Month"],
  ["total", "All time"],
  ["rolling", "Rolling"],
];
const LIMITS = [
  ["limits", "requests_per_minute", "Calls a minute"],
  ["limits", "tokens_per_minute", "Tokens a minute"],
  ["limits", "parallel", "Calls at once"],
  ["per_call", "usd", "Dollars a call"],
  ["per_call", "input_tokens", "Input tokens a call"],
  ["per_call", "output_tokens", "Output tokens a call"],
] as const;

function BudgetFields({
  budgets,
  onChange,
}: {
  budgets: BudgetDraft[];
  onChange: (budgets: BudgetDraft[]) => void;
}) {
  return (
    <fieldset class="stack">
      <legend>Budgets</legend>
      {budgets.map((budget, index) => {
        const field = (name: keyof BudgetDraft) => ({
          value: budget[name],
          onChange: (value: string) =>
            onChange(budgets.map((each) => (each === budget ? { ...each, [name]: value } : each))),
        });
        return (
          <div key={index} class="budget-fields" role="group" aria-label={`Budget ${index + 1}`}>
            <TextField label="Amount" isNumber required {...field("amount")} />
            <SelectField label="Unit" choices={UNITS} {...field("unit")} />
            <SelectField label="Period" choices={PERIODS} {...field("per")} />
            {budget.per === "rolling" ? (
              <TextField label="Window" required {...field("rolling")} />
            ) : (
              <TextField label="Time zone" {...field("timezone")} />
            )}
            <button
              type="button"
              class="quiet"
              aria-label={`Remove budget ${index + 1}`}
              onClick={() => onChange(budgets.filter((each) => each !== budget))}
            >
              <Icon name="close" />
            </button>
          </div>
        );
      })}
      <div class="tools">
        <button type="button" onClick={() => onChange([...budgets, { ...NEW_BUDGET }])}>
          <Icon name="plus" /> Add a budget
        </button>
        <span class="muted small">A call must fit all of them.</span>
      </div>
    </fieldset>
  );
}

interface Props {
  title: string;
  scope: Scope;
  /** Left out for one that is being made. */
  member?: Member;
  onSave: (body: object) => Promise<unknown>;
  onClose: () => void;
}

export function RulesDialog({ title, scope, member, onSave, onClose }: Props) {
  const [before] = useState(() => draftOf(member));
  const [draft, setDraft] = useState(before);
  const [name, setName] = useState("");
  const amend = (changes: Partial<Draft>) => setDraft((last) => ({ ...last, ...changes }));
  const save = () => onSave({ name: name.trim() || undefined, ...patchOf(before, draft) });
  return (
    <FormDialog title={title} verb={member ? "Save" : "Create"} isWide onSubmit={save} onClose={onClose}>
      {!member && (
        <TextField
          label="Name"
          required
          value={name}
          onChange={setName}
          hint="What reports call it. It cannot be changed."
        />
      )}
      <BudgetFields budgets={draft.budgets} onChange={(budgets) => amend({ budgets })} />
      <fieldset class="thirds">
        <legend>Limits</legend>
        {LIMITS.map(([part, field, label]) => (
          <TextField
            key={label}
            label={label}
            isNumber
            placeholder="No limit"
            value={draft[part][field] ?? ""}
            onChange={(value) => amend({ [part]: { ...draft[part], [field]: value } })}
          />
        ))}
      </fieldset>
      {scope !== "gateway" && (
        <TextField
          label="Models"
          placeholder="All models"
          hint="Separate them with commas. A final * stands for any ending."
          value={draft.models}
          onChange={(models) => amend({ models })}
        />
      )}
      {scope === "key" && (
        <TextField
          label="Expires"
          placeholder="Never"
          hint="A date in UTC such as 2030-03-31, or a time such as 2030-03-31T18:00:00Z."
          value={draft.expires_at}
          onChange={(expires_at) => amend({ expires_at })}
        />
      )}
    </FormDialog>
  );
}
