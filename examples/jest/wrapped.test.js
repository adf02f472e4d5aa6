// `wrapJest` binds LangSmith to a Jest of your choosing, for a monorepo that has several.
import * as globals from "@jest/globals";
import { wrapJest } from "langsmith/jest";
import { myLLMApp } from "./app";

const ls = wrapJest(globals);

ls.describe("Geography", () => {
  ls.test(
    "knows another capital",
    { inputs: { query: "What is the capital of Italy?" }, referenceOutputs: { answer: "Rome" } },
    async ({ inputs, referenceOutputs }) => {
      const reply = await myLLMApp(inputs.query);
      ls.logOutputs(reply);
      ls.expect(reply.answer).toContain(referenceOutputs.answer);
    },
  );
});
