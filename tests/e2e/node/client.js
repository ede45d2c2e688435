// Usage: node client.js BASE_URL KEY KEY_WITH_NO_BUDGET
// Prints what OpenAI's SDK saw, as JSON.
import process from "node:process";
import OpenAI from "openai";

const [baseURL, apiKey, poorKey] = process.argv.slice(2);
const client = new OpenAI({ baseURL, apiKey });
const request = { model: "alpha", messages: [{ role: "user", content: "Hello" }] };

const models = await client.models.list();
const plain = await client.chat.completions.create(request);
const stream = client.chat.completions.stream({ ...request, stream_options: { include_usage: true } });
const streamed = await stream.finalChatCompletion();
const refusal = await new OpenAI({ baseURL, apiKey: poorKey }).chat.completions.create(request).catch((error) => error);

process.stdout.write(
  JSON.stringify({
    models: models.data.map((model) => model.id),
    plain: plain.choices[0].message.content,
    streamed: streamed.choices[0].message.content,
    tokens: streamed.usage.completion_tokens,
    refusal: [refusal.status, refusal.code],
  }),
);
