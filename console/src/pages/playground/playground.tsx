import { useEffect, useRef, useState } from "preact/hooks";
import type { Client } from "../../api/client";
import type { Call } from "../../api/types";
import { exactUsd, plural } from "../../format";
import { linkTo } from "../../location";
import { choicesOf, SelectField, TextField } from "../../ui/fields";
import { useModels } from "../../ui/pickers";
import { Empty, Problem } from "../../ui/states";
import { timeOf, tokensOf } from "../calls/call-dialog";
import { PaidPage } from "../paid-page";
import { ask, type Turn } from "./ask";

function Receipt({ call }: { call: Call }) {
  const details = call.cache
    ? [`from the cache, which saved ${exactUsd(call.saved_usd ?? 0)}`]
    : [
        call.estimated && "estimated",
        `${tokensOf(call)} tokens`,
        timeOf(call),
        `${call.upstream}/${call.upstream_model}`,
      ];
  return (
    <footer class="tools small">
      <strong class="badge good">{exactUsd(call.cost_usd ?? 0)}</strong>
      <span class="muted">{details.filter(Boolean).join(" · ")}</span>
      <a href={linkTo("calls", { call: call.id })}>{plural(call.attempts.length, "attempt")}</a>
    </footer>
  );
}

function Exchange({ turn }: { turn: Turn }) {
  return (
    <>
      <p class="question prose">{turn.question}</p>
      <article class="answer" aria-busy={!turn.isOver}>
        <span class="muted small">{turn.model}</span>
        {(turn.answer || !turn.isOver) && <p class="prose">{turn.answer}</p>}
        <Problem error={turn.error} />
        {turn.note && <p class="muted small">{turn.note}</p>}
        {turn.call && <Receipt call={turn.call} />}
      </article>
    </>
  );
}

function messagesOf(instructions: string, turns: Turn[], question: string) {
  const earlier = turns
    .filter(({ answer, error }) => answer && !error)
    .flatMap((turn) => [
      { role: "user", content: turn.question },
      { role: "assistant", content: turn.answer },
    ]);
  const system = instructions.trim() ? [{ role: "system", content: instructions }] : [];
  return [...system, ...earlier, { role: "user", content: question }];
}

function Conversation({ client }: { client: Client }) {
  const models = useModels(client);
  const [chosenModel, setModel] = useState<string>();
  const [instructions, setInstructions] = useState("");
  const [cap, setCap] = useState("1024");
  const [question, setQuestion] = useState("");
  const [turns, setTurns] = useState<(Turn & { key: number })[]>([]);
  const nextKey = useRef(0);
  const stopper = useRef<AbortController>(null);
  const log = useRef<HTMLDivElement>(null);
  const followsEnd = useRef(true);
  useEffect(() => () => stopper.current?.abort(), []);
  useEffect(() => {
    if (followsEnd.current) log.current?.scrollTo(0, log.current.scrollHeight);
  }, [turns]);

  const model = chosenModel ?? models[0] ?? "";
  const isAnswering = turns.some(({ isOver }) => !isOver);
  const send = (event: Event) => {
    event.preventDefault();
    if (isAnswering || !question.trim()) return;
    const key = nextKey.current++;
    // A cap that is no number goes as it was typed, for Weir to refuse.
    const max_tokens = /^\s*\d+\s*$/.test(cap) ? Number(cap) : cap.trim() || undefined;
    const request = { model, max_tokens, messages: messagesOf(instructions, turns, question) };
    setTurns([...turns, { key, question, model, answer: "" }]);
    setQuestion("");
    followsEnd.current = true;
    stopper.current = new AbortController();
    void ask(client, request, stopper.current.signal, (changes) =>
      setTurns((all) => all.map((turn) => (turn.key === key ? { ...turn, ...changes } : turn))),
    );
  };
  const clear = () => {
    stopper.current?.abort();
    setTurns([]);
  };

  return (
    <div class="playground">
      <div class="card">
        <div
          class="conversation"
          ref={log}
          role="log"
          aria-label="Conversation"
          tabIndex={0}
          onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) =>
            (followsEnd.current = scrollHeight - scrollTop - clientHeight < 80)
          }
        >
          {turns.map((turn) => (
            <Exchange key={turn.key} turn={turn} />
          ))}
          {!turns.length && (
            <Empty icon="playground" title="Ask anything">
              Each answer shows what it cost, its tokens and the target that gave it.
            </Empty>
          )}
        </div>
        <form class="composer" onSubmit={send}>
          <textarea
            aria-label="Message"
            rows={2}
            placeholder="Enter sends, and Shift+Enter adds a line"
            value={question}
            onInput={(event) => setQuestion(event.currentTarget.value)}
            onKeyDown={(event) =>
              event.key === "Enter" && !event.shiftKey && !event.isComposing && send(event)
            }
          />
          <button type="button" class="primary" onClick={isAnswering ? () => stopper.current?.abort() : send}>
            {isAnswering ? "Stop" : "Send"}
          </button>
        </form>
      </div>
      <aside class="card" aria-label="Settings">
        <SelectField label="Model" value={model} choices={choicesOf(models)} onChange={setModel} />
        <TextField
          label="Most output tokens"
          isNumber
          placeholder="The model's most"
          value={cap}
          onChange={setCap}
        />
        <label class="field">
          <span>System prompt</span>
          <textarea
            rows={5}
            value={instructions}
            onInput={(event) => setInstructions(event.currentTarget.value)}
          />
        </label>
        <p class="heading">
          <span class="muted">This conversation</span>
          <strong>{exactUsd(turns.reduce((sum, { call }) => sum + (call?.cost_usd ?? 0), 0))}</strong>
        </p>
        <button onClick={clear}>New conversation</button>
      </aside>
    </div>
  );
}

export function Playground() {
  return (
    <PaidPage title="Playground" about="Try a model through the gateway, and see what each answer costs.">
      {(client) => <Conversation client={client} />}
    </PaidPage>
  );
}
