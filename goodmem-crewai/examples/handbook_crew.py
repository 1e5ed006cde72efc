"""A crew that answers from the files in ./handbook, and remembers its earlier answers.

Settings, from the environment or a .env file: GOODMEM_BASE_URL, GOODMEM_API_KEY,
and CrewAI's MODEL with its provider's key.
"""

from crewai import Agent, Crew, Task
from dotenv import load_dotenv

from goodmem_crewai import GoodMemKnowledge, GoodMemMemory, GoodMemStore

load_dotenv()
store = GoodMemStore.named("handbook")

handbook = GoodMemKnowledge(store, "handbook/", "handbook")
memory = GoodMemMemory(store)

clerk = Agent(
    role="Policy clerk",
    goal="Answer from the handbook.",
    backstory="You name the file that you relied on.",
    knowledge=handbook,
)
task = Task(
    description="Who signs off a large reimbursement?",
    expected_output="One sentence and its source.",
    agent=clerk,
)
print(Crew(agents=[clerk], tasks=[task], memory=memory).kickoff())
