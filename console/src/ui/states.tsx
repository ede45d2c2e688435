/** What stands in for content that is missing: empty, failed or on its way. */
import type { ComponentChildren } from "preact";
import type { Query } from "../api/hooks";
import { Icon, type IconName } from "./icon";

export function Empty({
  icon,
  title,
  children,
}: {
  icon: IconName;
  title: string;
  children: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Problem({ error, retry }: { error?: { message: string } | null; retry?: () => void }) {
  if (!error) return null;
  return (
    <div class="notice bad" role="alert">
      <span>{error.message}</span>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

export function Loaded<T>({
  query,
  children,
}: {
  query: Query<T>;
  children: (data: T) => ComponentChildren;
}) {
  return (
    <>
      <Problem error={query.error} retry={query.reload} />
      {query.data !== undefined
        ? children(query.data)
        : !query.error && (
            <p class="loading" role="status">
              Loading…
            </p>
          )}
    </>
  );
}
