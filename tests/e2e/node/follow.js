// Usage: node follow.js URL
// Prints [id, name, data] for each event of a job, as a page would get them. It never closes the source, so it
// ends only when the server tells it to stop, and then prints the status that did so.
import process from "node:process";
import { EventSource } from "eventsource";

const source = new EventSource(process.argv[2]);
const print = (value) => process.stdout.write(JSON.stringify(value) + "\n");

for (const name of ["progress", "token", "restart", "done"]) {
  source.addEventListener(name, (event) => print([Number(event.lastEventId), name, JSON.parse(event.data)]));
}
source.addEventListener("error", (event) => {
  if (source.readyState === EventSource.CLOSED) print(event.code);
});
