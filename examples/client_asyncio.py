"""Watches a sensor's entropy while it writes, and stops when the sensor gets stuck."""

import asyncio

import hartley
import numpy as np


async def record(client: hartley.AsyncClient) -> None:
    async with await client.writer("example/asyncio") as writer:
        for second in range(4):
            await writer.write(np.sin(0.1 * np.arange(1000)) if second < 3 else np.zeros(1000))
            await asyncio.sleep(0.1)


async def main() -> None:
    async with hartley.AsyncClient() as client:
        stream = await client.create_stream(
            "example/asyncio", float, ["x"], rate=1000, measures="shannon:bins=64", exist_ok=True
        )
        recording = asyncio.create_task(record(client))
        async for results in client.subscribe(stream.name, stream.rows):
            for start, (bits,) in zip(results.starts, results.values, strict=True):
                print(f"row {start}: {bits:.2f} bits")
            if results.values[-1, 0] == 0:
                break
        await recording


asyncio.run(main())
