"""Answers a question from the files in ./handbook, and names the files that it drew on.

Settings, from the environment or a .env file: GOODMEM_BASE_URL, GOODMEM_API_KEY,
GOODMEM_SPACE_ID, and DSPY_MODEL with its provider's key.
"""

import os

import dspy
from dotenv import load_dotenv

from goodmem_dspy import GoodMemClient, GoodMemRM


class CitedAnswer(dspy.Module):
    def __init__(self, space_id):
        super().__init__()
        self.retrieve = GoodMemRM(space_id, k=3)
        self.respond = dspy.Predict("context: list[str], question -> answer")

    def forward(self, question):
        passages = self.retrieve(question)
        answer = self.respond(context=passages.texts, question=question).answer
        sources = sorted({passage.source for passage in passages if passage.source})
        return dspy.Prediction(answer=answer, sources=sources)


load_dotenv()
space_id = os.environ["GOODMEM_SPACE_ID"]
dspy.configure(lm=dspy.LM(os.environ["DSPY_MODEL"]))

GoodMemClient().sync(space_id, "handbook", collection="handbook")
result = CitedAnswer(space_id)(question="Who signs off a large reimbursement?")
print(result.answer)
print("Sources:", ", ".join(result.sources))
