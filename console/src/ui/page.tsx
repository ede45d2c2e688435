import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  about?: ComponentChildren;
  tools?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({ title, about, tools, children }: Props) {
  return (
    <div class="page">
      <header class="heading">
        <div>
          <h1>{title}</h1>
          <p class="muted">{about}</p>
        </div>
        <div class="tools">{tools}</div>
      </header>
      {children}
    </div>
  );
}

export function Card({ title, about, tools, children }: Props) {
  return (
    <section class="card" aria-label={title}>
      <header class="heading">
        <div>
          <h2>{title}</h2>
          {about && <p class="muted small">{about}</p>}
        </div>
        {tools && <div class="tools">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

/** Names and values. Those with no value are left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(of)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
