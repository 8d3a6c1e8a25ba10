"""Writes a sensor that gets stuck, and prints its entropy. HARTLEY_SERVER names the daemon."""

import hartley
import numpy as np

with hartley.Client() as client:
    client.create_stream(
        "example/python", np.float32, ["x"], rate=1000, measures="shannon:bins=64", exist_ok=True
    )
    with client.writer("example/python") as writer:
        for second in range(4):
            samples = np.sin(0.1 * np.arange(1000)) if second < 3 else np.zeros(1000)
            writer.write(samples.astype(np.float32))

    for results in client.subscribe("example/python", follow=False):
        for start, (bits,) in zip(results.starts, results.values, strict=True):
            print(f"row {start}: {bits:.2f} bits")
