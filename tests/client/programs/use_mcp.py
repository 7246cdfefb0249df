"""Starts a server with the SDK's client, and makes the calls that it is given."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters

given = json.loads(sys.argv[1])


async def main():
    async with Client(StdioServerParameters(**given["server"], env=dict(os.environ))) as client:
        told = {
            "tools": {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        }
        for label, (tool, arguments) in given["calls"].items():
            call = asyncio.create_task(client.call_tool(tool, arguments))
            if label == "cancelled":
                told[label] = await cancel_at_work(call)
                continue
            result = await call
            told[label] = {"error": result.is_error, "text": result.content[0].text}
            told[label] |= result.structured_content or {}
        return told


async def cancel_at_work(call):
    from kernel_assay import AsyncClient

    async with AsyncClient(given["address"]) as service:
        while not (batches := await service.batches()):
            await asyncio.sleep(0.1)
        call.cancel()
        [verdict] = await service.results(batches[0].batch_id, deadline_seconds=120)
        return verdict.cancelled


print("Told:", json.dumps(asyncio.run(main())))
