"""A LangGraph agent that knows nothing of niceeval. It reads a question on stdin, and prints its answer."""

import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

ORDERS = {"1042": {"status": "delivered", "total": 59}, "1043": {"status": "in transit", "total": 18}}


def get_order(order_id: str) -> dict:
    """Looks an order up."""
    return ORDERS.get(order_id, {"error": "no such order"})


def refund(order_id: str) -> str:
    """Refunds an order in full."""
    return f"Refunded ${ORDERS[order_id]['total']}."


agent = create_agent(
    ChatOpenAI(model="gpt-5-mini"),
    tools=[get_order, refund],
    system_prompt="You help a shop's customers. Look an order up first, and refund only one that was delivered.",
)

if __name__ == "__main__":
    result = agent.invoke({"messages": [{"role": "user", "content": sys.stdin.read()}]})
    print(result["messages"][-1].text)
