/** The pasted code, with each finding under the line that it is about. */
import { type ComponentChildren, Fragment } from "preact";
import type { Finding, Review } from "../../api/types";
import { plural } from "../../format";
import { Badge } from "../../ui/badge";
import { Card } from "../../ui/page";
import type { ChangedFile, Line } from "./diff";

/** In a change of more lines than this, only those around findings are shown. */
const MOST_LINES = 3000;
const LINES_AROUND = 4;
const MARKS = { added: "+", removed: "−", same: "", hunk: "" };

interface Props {
  files: ChangedFile[];
  findings: Finding[];
  outcomes: Review["files"];
  show: (finding: Finding) => ComponentChildren;
}

function indexOf(lines: Line[], { line, end_line, side }: Finding): number {
  return line === null ? -1 : lines.findIndex((each) => each[side ?? "new"] === (end_line ?? line));
}

function Listing({
  file,
  findings,
  show,
  isAbridged,
}: Pick<Props, "findings" | "show"> & { file: ChangedFile; isAbridged: boolean }) {
  const under = new Map<number, Finding[]>();
  for (const finding of findings) {
    const index = indexOf(file.lines, finding);
    under.set(index, [...(under.get(index) ?? []), finding]);
  }
  const near = new Set(
    [...under.keys()]
      .filter((index) => index >= 0)
      .flatMap((index) => Array.from({ length: 2 * LINES_AROUND + 1 }, (_, i) => index + i - LINES_AROUND)),
  );
  const rows = file.lines.flatMap((line, index) =>
    isAbridged && !near.has(index) ? (
      []
    ) : (
      <Fragment key={index}>
        <div class={`line ${line.kind}`}>
          <span>{line.old}</span>
          <span>{line.new}</span>
          <span>{MARKS[line.kind]}</span>
          <code>{line.text}</code>
        </div>
        {under.get(index)?.map(show)}
      </Fragment>
    ),
  );
  return (
    <>
      {under.get(-1)?.map(show)}
      {rows.length > 0 && <div class="listing">{rows}</div>}
      {rows.length < file.lines.length && (
        <p class="muted small">
          {plural(file.lines.length - rows.length, "line")} not shown, as the change is long.
        </p>
      )}
    </>
  );
}

export function Annotated({ files, findings, outcomes, show }: Props) {
  const isAbridged = files.reduce((sum, { lines }) => sum + lines.length, 0) > MOST_LINES;
  // Weir may name files that have no lines to show, such as binary ones. Nothing that it says is left out.
  const paths = new Set([...files, ...(outcomes ?? []), ...findings].flatMap(({ path }) => path ?? []));
  const general = findings.filter(({ path }) => path === null);
  return (
    <>
      {general.length > 0 && <Card title="On the whole change">{general.map(show)}</Card>}
      {[...paths].map((path) => {
        const outcome = outcomes?.find((each) => each.path === path);
        const lines = files.filter((each) => each.path === path).flatMap((each) => each.lines);
        return (
          <Card
            key={path}
            title={path}
            about={outcome?.reason}
            tools={outcome && <Badge of={outcome.status} />}
          >
            <Listing
              file={{ path, lines }}
              findings={findings.filter((each) => each.path === path)}
              show={show}
              isAbridged={isAbridged}
            />
          </Card>
        );
      })}
    </>
  );
}
