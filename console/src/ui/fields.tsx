import { useId } from "preact/hooks";

interface Props {
  label: string;
  value: string;
  onChange: (value: string) => void;
  /** The label is only for screen readers. */
  isBare?: boolean;
}

interface TextProps extends Props {
  hint?: string;
  placeholder?: string;
  isSecret?: boolean;
  isNumber?: boolean;
  required?: boolean;
}

export function TextField({ label, value, onChange, isBare, hint, isSecret, isNumber, ...input }: TextProps) {
  const id = useId();
  const kind = isSecret ? ({ type: "password" } as const) : ({ type: "text" } as const);
  return (
    <div class="field">
      <label for={id} class={isBare ? "unseen" : undefined}>
        {label}
      </label>
      <input
        {...input}
        {...kind}
        id={id}
        value={value}
        inputMode={isNumber ? "decimal" : undefined}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        aria-describedby={hint && `${id}-hint`}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
      {hint && (
        <p id={`${id}-hint`} class="muted small">
          {hint}
        </p>
      )}
    </div>
  );
}

export type Choices = (readonly [value: string, name: string])[];

export const choicesOf = (values: string[]): Choices => values.map((value) => [value, value]);

/** A value that is not among the choices, such as a link may bring, is shown as one more. */
export function SelectField({ label, value, onChange, isBare, choices }: Props & { choices: Choices }) {
  const id = useId();
  const shown = choices.some(([each]) => each === value) ? choices : [...choices, ...choicesOf([value])];
  return (
    <div class="field">
      <label for={id} class={isBare ? "unseen" : undefined}>
        {label}
      </label>
      <select id={id} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {shown.map(([each, name]) => (
          <option key={each} value={each}>
            {name}
          </option>
        ))}
      </select>
    </div>
  );
}

export function Segments({ label, value, onChange, choices }: Props & { choices: Choices }) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {choices.map(([each, name]) => (
        <button key={each} type="button" aria-pressed={each === value} onClick={() => onChange(each)}>
          {name}
        </button>
      ))}
    </div>
  );
}
