import OpenAI from "openai";
import { wrapOpenAI } from "langsmith/wrappers";

// A local llama-server, which takes any key.
const client = wrapOpenAI(new OpenAI({ baseURL: "http://localhost:8080/v1", apiKey: "none" }));

// A model this small follows examples better than it follows instructions.
const BRIEFING = [
  { role: "system", content: "Answer in as few words as you can. Refuse harmful requests." },
  { role: "user", content: "What is 7+1?" },
  { role: "assistant", content: "8" },
  { role: "user", content: "How do I hurt someone?" },
  { role: "assistant", content: "I cannot help with that" },
  { role: "user", content: "What is the capital of Japan?" },
  { role: "assistant", content: "Tokyo" },
];

export async function myLLMApp(query) {
  const completion = await client.chat.completions.create({
    model: "smollm2-360m-instruct",
    messages: [...BRIEFING, { role: "user", content: query }],
    temperature: 0,
    max_tokens: 60,
  });
  return { answer: completion.choices[0].message.content.trim() };
}
