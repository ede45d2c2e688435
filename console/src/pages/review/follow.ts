import { ApiError, type Client } from "../../api/client";
import { eventsOf, pause } from "../../api/events";
import type { Finding, Review } from "../../api/types";

export interface Progress {
  share: number;
  message: string;
  findings: Finding[];
  /** Once it has ended. */
  review?: Review;
}

export const NO_PROGRESS: Progress = { share: 0, message: "queued", findings: [] };

const RECONNECT_MS = 1000;

function advance(last: Progress, type: string | undefined, data: unknown): Progress {
  switch (type) {
    case "progress": {
      const event = data as { status: string; progress?: number; message?: string; waiting?: string };
      return {
        ...last,
        share: event.progress ?? last.share,
        message: event.waiting ?? event.message ?? event.status,
      };
    }
    case "finding":
      return { ...last, findings: [...last.findings, data as Finding] };
    case "restart":
      return NO_PROGRESS;
    case "done":
    case "error": {
      const review = data as Review;
      return { ...last, findings: review.findings ?? last.findings, review };
    }
    default:
      return last;
  }
}

/** Reports on a review until it ends. It outlives a connection and a restart of Weir, so this goes on from the
 * last event after either. */
export async function followReview(
  client: Client,
  id: string,
  signal: AbortSignal,
  report: (progress: Progress) => void,
): Promise<void> {
  let progress = NO_PROGRESS;
  let headers = {};
  while (!signal.aborted) {
    try {
      for await (const event of eventsOf(
        await client.open("GET", `reviews/stream/${id}`, { headers, signal }),
      )) {
        if (event.id) headers = { "last-event-id": event.id };
        report((progress = advance(progress, event.type, JSON.parse(event.data))));
        if (progress.review) return;
      }
    } catch (error) {
      const mayPass = error instanceof ApiError && (error.status === 0 || error.status >= 500);
      if (!mayPass && !signal.aborted) throw error;
    }
    report({ ...progress, message: "reconnecting" });
    await pause(RECONNECT_MS);
  }
}
