import { useState } from "preact/hooks";

/** The cursors that led to the page in view. They are forgotten when `filters` changes. */
export function usePages(filters: string) {
  const [trail, setTrail] = useState({ filters, cursors: [] as string[] });
  if (trail.filters !== filters) setTrail({ filters, cursors: [] });
  const cursors = trail.filters === filters ? trail.cursors : [];
  return {
    cursor: cursors.at(-1),
    back: () => setTrail({ filters, cursors: cursors.slice(0, -1) }),
    forward: (cursor: string) => setTrail({ filters, cursors: [...cursors, cursor] }),
  };
}

export function Pager({ pages, next }: { pages: ReturnType<typeof usePages>; next?: string | null }) {
  if (!pages.cursor && !next) return null;
  // Not `disabled`, which would drop the keyboard's focus at either end.
  return (
    <nav class="tools end" aria-label="Pages">
      <button aria-disabled={!pages.cursor} onClick={pages.back}>
        Newer
      </button>
      <button aria-disabled={!next} onClick={() => next && pages.forward(next)}>
        Older
      </button>
    </nav>
  );
}
