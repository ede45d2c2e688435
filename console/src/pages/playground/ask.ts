import type { Client } from "../../api/client";
import { eventsOf, pause } from "../../api/events";
import type { Call, Complaint } from "../../api/types";

export interface Turn {
  question: string;
  model: string;
  answer: string;
  isOver?: boolean;
  /** Why the answer is missing or not whole. */
  error?: Complaint;
  note?: string;
  /** Its record, with its cost. */
  call?: Call;
}

interface Chunk {
  error?: Complaint;
  choices?: { delta?: { content?: string | null; refusal?: string | null }; finish_reason?: string | null }[];
}

type Report = (changes: Partial<Turn>) => void;

const FINISH_NOTES: Record<string, string> = {
  length: "It stopped at the cap on output.",
  content_filter: "The provider's filter stopped it.",
};
const RECORD_TRIES = 20;
const RECORD_PAUSE_MS = 250;

async function readAnswer(reply: Response, report: Report): Promise<void> {
  let answer = "";
  for await (const { data } of eventsOf(reply)) {
    if (data === "[DONE]") return;
    const { error, choices } = JSON.parse(data) as Chunk;
    if (error) throw new Error(error.message);
    const choice = choices?.[0];
    report({ answer: (answer += choice?.delta?.content ?? choice?.delta?.refusal ?? "") });
    if (choice?.finish_reason) report({ note: FINISH_NOTES[choice.finish_reason] });
  }
  throw new Error("The connection was lost before the answer ended.");
}

/** A stream has no header for its cost, and one that was stopped is settled a moment later. */
async function readRecord(client: Client, id: string): Promise<Call | undefined> {
  for (let tries = 0; tries < RECORD_TRIES; tries++) {
    const call = await client.get<Call>(`v1/calls/${id}`).catch(() => undefined);
    if (call && call.status !== "running") return call;
    await pause(RECORD_PAUSE_MS);
  }
}

/** Streams one answer and then finds its cost. It reports failures, and never throws. */
export async function ask(
  client: Client,
  request: object,
  signal: AbortSignal,
  report: Report,
): Promise<void> {
  let id: string | null = null;
  try {
    const options = { body: { ...request, stream: true }, headers: { "x-weir-tag": "playground" }, signal };
    const reply = await client.open("POST", "v1/chat/completions", options);
    id = reply.headers.get("x-request-id");
    await readAnswer(reply, report);
  } catch (error) {
    const note = id ? "You stopped it." : "You stopped it before it began. Any charge is under Calls.";
    report(signal.aborted ? { note } : { error: error as Error });
  }
  report({ isOver: true });
  if (!id) return;
  const call = await readRecord(client, id);
  report(call ? { call } : { note: `Its cost is not known yet. Look for ${id} under Calls.` });
}
