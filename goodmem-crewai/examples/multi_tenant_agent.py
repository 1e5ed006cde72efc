"""One space and many customers: each agent reaches only its own customer's notes.

Settings, from the environment or a .env file: GOODMEM_BASE_URL, GOODMEM_API_KEY,
GOODMEM_SPACE_ID, and CrewAI's MODEL with its provider's key.
"""

import os

from crewai import Agent
from dotenv import load_dotenv

from goodmem_crewai import make_goodmem_tools


def assistant_for(tenant):
    tools = make_goodmem_tools(os.environ["GOODMEM_SPACE_ID"], metadata_filter={"tenant": tenant})
    return Agent(
        role="Account assistant",
        goal="Keep notes for one customer, and answer from them.",
        backstory="You search your notes before you answer.",
        tools=tools,
    )


load_dotenv()
print(assistant_for("north").kickoff("Note that our invoices are due after 45 days."))
for tenant in ("north", "south"):
    print(tenant, assistant_for(tenant).kickoff("When are our invoices due?"))
