import { useEffect, useState } from "preact/hooks";
import type { Client } from "../../api/client";
import { useAction } from "../../api/hooks";
import type { Finding } from "../../api/types";
import { exactUsd, plural } from "../../format";
import { Badge } from "../../ui/badge";
import { choicesOf, Segments, SelectField } from "../../ui/fields";
import { useModels } from "../../ui/pickers";
import { Problem } from "../../ui/states";
import { PaidPage } from "../paid-page";
import { Annotated } from "./annotated";
import { type ChangedFile, isDiff, readDiff, readSnippet, SNIPPET_PATH } from "./diff";
import { EXAMPLE } from "./example";
import { followReview, NO_PROGRESS } from "./follow";

interface Submission {
  id: string;
  files: ChangedFile[];
}

/** It can be marked only if there is a `judge`. */
function FindingNote({
  finding,
  judge,
}: {
  finding: Finding;
  judge?: (verdict: string) => Promise<unknown>;
}) {
  const [verdict, setVerdict] = useState("");
  const { error, run } = useAction();
  const { severity, category, line, end_line, source, message } = finding;
  const place = line && (end_line && end_line !== line ? `lines ${line}–${end_line}` : `line ${line}`);
  return (
    <article class={`finding ${severity}`}>
      <header class="tools">
        <Badge of={severity} />
        <span class="muted small">
          {[category, place, source === "cache" && "reused"].filter(Boolean).join(" · ")}
        </span>
        {judge && (
          <Segments
            label="Verdict"
            value={verdict}
            choices={[
              ["useful", "Useful"],
              ["wrong", "Wrong"],
            ]}
            onChange={(value) => run(() => judge(value).then(() => setVerdict(value)))}
          />
        )}
      </header>
      <p class="prose">{message}</p>
      <Problem error={error} />
    </article>
  );
}

function Results({ client, id, files, onBack }: Submission & { client: Client; onBack: () => void }) {
  const [{ share, message, findings, review }, setProgress] = useState(NO_PROGRESS);
  const [lost, setLost] = useState<Error>();
  const cancelling = useAction();
  useEffect(() => {
    const stopper = new AbortController();
    followReview(client, id, stopper.signal, setProgress).catch(setLost);
    return () => stopper.abort();
  }, [client, id]);

  const isOver = review ?? lost;
  const show = (finding: Finding) => (
    <FindingNote
      key={finding.id}
      finding={finding}
      judge={
        review && ((verdict) => client.send("POST", `reviews/${id}/findings/${finding.id}`, { verdict }))
      }
    />
  );
  return (
    <>
      <div class="card">
        <div class="heading">
          <div role="status" class="tools">
            <Badge of={review?.status ?? (lost ? "unknown" : "running")} />
            <strong>{plural(findings.length, "finding")}</strong>
            <span class="muted">
              {review
                ? review.est_cost_usd !== undefined && `cost ${exactUsd(review.est_cost_usd)}`
                : !lost && message}
            </span>
          </div>
          <button
            onClick={
              isOver ? onBack : () => cancelling.run(() => client.send("POST", `v1/jobs/${id}/cancel`))
            }
          >
            {isOver ? "Edit and review again" : "Cancel the review"}
          </button>
        </div>
        {!isOver && <progress value={share} aria-label="Progress" />}
        {review?.summary && <p>{review.summary.text}</p>}
        <Problem error={lost ?? review?.error ?? cancelling.error} />
      </div>
      <Annotated files={files} findings={findings} outcomes={review?.files} show={show} />
    </>
  );
}

function Reviewer({ client }: { client: Client }) {
  const models = useModels(client);
  const [text, setText] = useState("");
  const [model, setModel] = useState("");
  const [submission, setSubmission] = useState<Submission>();
  const { isBusy, error, run } = useAction();
  const submit = (event: Event) => {
    event.preventDefault();
    run(async () => {
      const change = isDiff(text) ? { diff: text.replace(/\n?$/, "\n") } : { code: text, path: SNIPPET_PATH };
      const { job_id } = await client.send<{ job_id: string }>("POST", "reviews", {
        ...change,
        model: model || undefined,
      });
      setSubmission({ id: job_id, files: (isDiff(text) ? readDiff : readSnippet)(text) });
    });
  };
  if (submission) return <Results client={client} {...submission} onBack={() => setSubmission(undefined)} />;
  return (
    <form class="card" onSubmit={submit}>
      <label class="field">
        <span>Diff or code</span>
        <textarea
          class="code"
          rows={16}
          required
          spellcheck={false}
          placeholder="Paste the output of git diff, or a whole file"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      <Problem error={error} />
      <div class="tools end">
        {!text && (
          <button type="button" class="quiet" onClick={() => setText(EXAMPLE)}>
            Use an example
          </button>
        )}
        <SelectField
          label="Reviewing model"
          isBare
          value={model}
          choices={[["", "The usual model"], ...choicesOf(models)]}
          onChange={setModel}
        />
        <button class="primary" aria-busy={isBusy}>
          Start the review
        </button>
      </div>
    </form>
  );
}

export function ReviewPage() {
  return (
    <PaidPage title="Review" about="Paste a diff, and watch the findings arrive beside its lines.">
      {(client) => <Reviewer client={client} />}
    </PaidPage>
  );
}
