"""Real Node clients, recorded and then replayed with no key and no network."""

from tests.node.conftest import PACKAGES, replay, run

CLIENTS = """
import http from "node:http";
import https from "node:https";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { embed, generateText, stepCountIs, streamText, tool } from "ai";
import axios from "axios";
import nodeFetch from "node-fetch";
import OpenAI, { toFile } from "openai";
import * as undici from "undici";
import { z } from "zod";
import { CHAT, ask, askByAgent, chat, headers, saw, text } from "./calls.cjs";

const model = "gpt-4o-mini";
const client = new OpenAI();
const post = (name) => ({ method: "POST", headers, body: JSON.stringify(chat(name)) });
const plain = CHAT.replace("https", "http");
const tools = { look: tool({ inputSchema: z.object({ at: z.string() }), execute: (x) => x }) };

async function pieces(stream, read = (piece) => piece) {
  const found = [];
  for await (const piece of await stream) found.push(read(piece));
  return found.filter(Boolean);
}

const clients = {
  fetch: ask,
  "fetch, plain HTTP": async (name) => text(await (await fetch(plain, post(name))).json()),
  "https": (name) => askByAgent(name),
  "https, own agent": (name) => askByAgent(name, new https.Agent({ keepAlive: true })),
  "http, own agent": (name) => askByAgent(name, new http.Agent(), plain),
  "undici, own dispatcher": async (name) => {
    const dispatcher = new undici.Agent({ headersTimeout: 1e6 });
    return text(await (await undici.fetch(CHAT, { ...post(name), dispatcher })).json());
  },
  axios: async (name) => text((await axios.post(CHAT, chat(name), { headers })).data),
  "axios, proxy off": async (name) =>
    text((await axios.post(CHAT, chat(name), { headers, proxy: false })).data),
  "node-fetch": async (name) => text(await (await nodeFetch(CHAT, post(name))).json()),
  "openai chat": async (name) => text(await client.chat.completions.create(chat(name))),
  "openai chat, streamed": (name) =>
    pieces(
      client.chat.completions.create({ ...chat(name), stream: true }),
      (chunk) => chunk.choices[0].delta.content,
    ),
  "openai responses": async (input) =>
    (await client.responses.create({ model, input })).output_text,
  "openai responses, streamed": (input) =>
    pieces(client.responses.create({ model, input, stream: true }), (event) => event.delta),
  "openai embeddings": async (input) =>
    (await client.embeddings.create({ model, input })).data[0].embedding,
  "openai files": async () => {
    const file = await toFile(Buffer.alloc(3e6, "line\\r\\n"), "large.txt");
    return client.files.create({ file, purpose: "user_data" });
  },
  "ai embeddings": async (value) =>
    (await embed({ model: openai.embedding(model), value })).embedding,
};
const models = {
  responses: openai(model),
  chat: openai.chat(model),
  anthropic: anthropic("claude-haiku-4-5"),
};
for (const [name, model] of Object.entries(models)) {
  const options = { model, tools, stopWhen: stepCountIs(2) };
  clients[`ai ${name}`] = async (prompt) => (await generateText({ ...options, prompt })).text;
  clients[`ai ${name}, streamed`] = (prompt) =>
    pieces(streamText({ ...options, prompt }).textStream);
}
for (const [name, call] of Object.entries(clients)) saw(name, await call(name));
"""


def test_every_client_replays_what_it_recorded(node, llm):
    node.install(PACKAGES)
    node.write("clients.mjs", CLIENTS)
    first = run(node, "node", "clients.mjs").ok().says("28 recorded")
    assert len(first.seen) == 22 and len(llm.requests) == 28
    for name, answer in first.seen.items():
        if "streamed" in name:
            assert len(answer) > 1 and "".join(answer).startswith("Answer "), name
        elif "embeddings" in name:
            assert len(answer) == 8, name
        elif name == "openai files":
            assert answer["bytes"] == 3_000_000
        else:
            assert answer.startswith("Answer "), name
    assert replay(node, "node", "clients.mjs").ok().says("28 replayed").seen == first.seen


def test_the_same_call_from_python_and_from_node_has_one_key(node, llm):
    node.install(PACKAGES)
    node.write(
        "app.py",
        """
        import openai, calls
        openai.OpenAI().chat.completions.create(temperature=1.0, **calls.chat("Où? 🙂"))
        """,
    )
    node.write(
        "app.mjs",
        """
        import OpenAI from "openai";
        import { chat } from "./calls.cjs";
        await new OpenAI().chat.completions.create({ ...chat("Où? 🙂"), temperature: 1 });
        """,
    )
    run(node, "python", "app.py").ok()
    run(node, "node", "app.mjs", mode="record").ok()
    assert len(llm.requests) == 2
    python, javascript = (path.rpartition("/")[2] for path in node.files())
    assert python == javascript
