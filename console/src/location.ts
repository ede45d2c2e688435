/** The page and its filters are in the URL's fragment, as #/calls?status=failed, so that they can be linked to. */
import { useEffect, useState } from "preact/hooks";
import { type Parameters, withQuery } from "./api/client";

export interface Place {
  page: string;
  query: Partial<Record<string, string>>;
}

function read(): Place {
  const [, page = "", query] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function linkTo(page: string, query: Parameters = {}): string {
  return withQuery(`#/${page}`, query);
}

/** Changes some of the page's filters, and adds nothing to the history. */
export function amendQuery(changes: Parameters): void {
  const { page, query } = read();
  location.replace(linkTo(page, { ...query, ...changes }));
}

export function usePlace(): Place {
  const [place, setPlace] = useState(read);
  useEffect(() => {
    const update = () => setPlace(read());
    update();
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return place;
}
