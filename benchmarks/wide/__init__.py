"""Every feature through every interface, at the usual size and ten times that.

    python -m benchmarks.wide [CASE ...] [--embeddings none]

The real command runs between the loopback Discord and the scripted model, on seeded inputs.
Neither adds delay unless a row says so, and Discord's rate limits are off. It needs Linux, and
the embedding model already downloaded. The first run builds two stores, 1 GB together, and keeps
them in the temporary folder.

| Column | Meaning |
|-|-|
| Time | Until the whole result shows. For a repeated case, the median |
| CPU | Of the command's process and its children. For a repeated case, the mean |
| Memory | The peak of that process's resident memory during the case |
| Stall | The longest that its event loop could not take up something new |
| Stall CPU | The most CPU that the loop's thread used in one stall; other load adds little to it |
"""
