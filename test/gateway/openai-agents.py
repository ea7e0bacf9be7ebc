"""The example's agent on the OpenAI Agents SDK, which streams from the Responses API."""

import asyncio
import sys

from agents import Agent, Runner, function_tool

ORDERS = {"1042": "delivered", "1043": "in transit"}


@function_tool
def get_order(order_id: str) -> str:
    """Looks an order up."""
    return ORDERS[order_id]


@function_tool
def refund(order_id: str) -> str:
    """Refunds an order in full."""
    return "Refunded $59."


async def main():
    agent = Agent(name="shop", model="gpt-5-mini", instructions="You help a shop's customers.", tools=[get_order, refund])
    result = Runner.run_streamed(agent, sys.stdin.read())
    async for _ in result.stream_events():
        pass
    print(result.final_output)


asyncio.run(main())
