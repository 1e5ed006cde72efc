"""An agent that remembers what one user tells it, from one run to the next.

Settings, from the environment or a .env file: GOODMEM_BASE_URL, GOODMEM_API_KEY,
and DSPY_MODEL with its provider's key.
"""

import os

import dspy
from dotenv import load_dotenv

from goodmem_dspy import GoodMemStore, make_goodmem_tools

load_dotenv()
dspy.configure(lm=dspy.LM(os.environ["DSPY_MODEL"]))

tools = make_goodmem_tools(GoodMemStore.named("notes").where({"user": "user-1"}))
agent = dspy.ReAct("message -> answer", tools=tools)

for message in ("Remember that I prefer aisle seats.", "Which seat should you book for me?"):
    print(agent(message=message).answer)
