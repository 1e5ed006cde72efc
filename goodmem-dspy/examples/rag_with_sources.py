"""Answers a question from the files in ./handbook, and names the files that it drew on.

Settings, from the environment or a .env file: GOODMEM_BASE_URL, GOODMEM_API_KEY,
and DSPY_MODEL with its provider's key.
"""

import os

import dspy
from dotenv import load_dotenv

from goodmem_dspy import GoodMemRM, GoodMemStore


class CitedAnswer(dspy.Module):
    def __init__(self, store):
        super().__init__()
        self.retrieve = GoodMemRM(store, k=3, keyword_weight=0.5)
        self.respond = dspy.Predict("context: list[str], question -> answer")

    def forward(self, question):
        passages = self.retrieve(question)
        answer = self.respond(context=passages.texts, question=question).answer
        sources = sorted({passage.source for passage in passages if passage.source})
        return dspy.Prediction(answer=answer, sources=sources)


load_dotenv()
dspy.configure(lm=dspy.LM(os.environ["DSPY_MODEL"]))

store = GoodMemStore.named("handbook")
store.sync("handbook/", collection="handbook")
result = CitedAnswer(store)(question="Who signs off a large reimbursement?")
print(result.answer)
print("Sources:", ", ".join(result.sources))
