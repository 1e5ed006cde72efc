"""One space and many customers: each agent reaches only its own customer's notes.

Settings, from the environment or a .env file: GOODMEM_BASE_URL, GOODMEM_API_KEY,
and CrewAI's MODEL with its provider's key.
"""

from crewai import Agent
from dotenv import load_dotenv

from goodmem_crewai import GoodMemStore, make_goodmem_tools

load_dotenv()
notes = GoodMemStore.named("notes")


def assistant_for(tenant):
    return Agent(
        role="Account assistant",
        goal="Keep notes for one customer, and answer from them.",
        backstory="You search your notes before you answer.",
        tools=make_goodmem_tools(notes.where({"tenant": tenant})),
    )


print(assistant_for("north").kickoff("Note that our invoices are due after 45 days."))
for tenant in ("north", "south"):
    print(tenant, assistant_for(tenant).kickoff("When are our invoices due?"))
