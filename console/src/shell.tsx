import { useEffect, useRef } from "preact/hooks";
import { linkTo, usePlace } from "./location";
import { Calls } from "./pages/calls/calls";
import { Jobs } from "./pages/jobs";
import { Overview } from "./pages/overview/overview";
import { Playground } from "./pages/playground/playground";
import { Projects } from "./pages/projects/projects";
import { ReviewPage } from "./pages/review/review";
import { Targets } from "./pages/targets";
import { useSession } from "./session";
import { Icon } from "./ui/icon";
import { Empty } from "./ui/states";

/** One that `lasts` is only hidden while another is shown, so that work that was paid for is not lost. */
const PAGES = [
  { name: "overview", title: "Overview", View: Overview },
  { name: "targets", title: "Targets", View: Targets },
  { name: "calls", title: "Calls", View: Calls },
  { name: "projects", title: "Projects", View: Projects },
  { name: "jobs", title: "Jobs", View: Jobs },
  { name: "review", title: "Review", View: ReviewPage, lasts: true },
  { name: "playground", title: "Playground", View: Playground, lasts: true },
] as const;

export function Shell() {
  const { signOut } = useSession();
  const { page, query } = usePlace();
  const current = PAGES.find(({ name }) => name === (page || "overview"));
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${current?.title ?? "Not found"} · Weir`;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [current]);

  return (
    <div class="shell">
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <header class="sidebar">
        <div class="brand">
          <img src="console/icon.svg" alt="" /> Weir
        </div>
        <nav aria-label="Console">
          {PAGES.map(({ name, title }) => (
            <a key={name} href={linkTo(name)} aria-current={name === current?.name ? "page" : undefined}>
              <Icon name={name} /> {title}
            </a>
          ))}
        </nav>
        <button class="quiet" onClick={signOut}>
          <Icon name="leave" /> Sign out
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        {PAGES.filter((each) => each === current || "lasts" in each).map((each) => (
          <div key={each.name} hidden={each !== current}>
            <each.View query={query} />
          </div>
        ))}
        {!current && (
          <Empty icon="overview" title="There is no such page">
            Go to the <a href={linkTo("overview")}>overview</a>.
          </Empty>
        )}
      </main>
    </div>
  );
}
