/** Server-sent events through fetch, since EventSource can send a key only in a URL. */

export interface ServerEvent {
  id?: string;
  type?: string;
  data: string;
}

/** Ends when the reply does, whether or not that was cut short: only its last event can tell. */
export async function* eventsOf(reply: Response): AsyncGenerator<ServerEvent> {
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let event: Omit<ServerEvent, "data"> = {};
  let data: string[] = [];
  for (let piece; (piece = await reader?.read().catch(() => undefined)) && !piece.done;) {
    const lines = (unfinished + piece.value).split(/\r\n|\n|\r(?!$)/);
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const [, field, value = ""] = /^([^:]*):? ?(.*)$/s.exec(line) ?? [];
      if (field === "data") data.push(value);
      else if (field === "event") event.type = value;
      else if (field === "id") event.id = value;
      else if (!line) {
        if (data.length) yield { ...event, data: data.join("\n") };
        [event, data] = [{}, []];
      }
    }
  }
}

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
