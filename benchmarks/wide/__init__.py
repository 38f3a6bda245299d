"""Every feature through every interface, at the usual size and ten times that.

    python -m benchmarks.wide [CASE ...] [--embeddings none]

The real command runs between the loopback Discord and the scripted model, on seeded inputs.
Neither adds delay unless a row says so, and Discord's rate limits are off. It needs Linux, and
the embedding model already downloaded. The first run takes some minutes more to build two stores,
1 GB together, which stay in the temporary folder until a migration changes.

| Column | Meaning |
|-|-|
| Time | Until the whole result shows. For a repeated case, the median |
| CPU | Of the command's process and its children. For a repeated case, the mean |
| Memory | The peak of that process's resident memory during the case |
| Stall | The longest that its event loop could not take up something new |
| Stall CPU | The most CPU that the loop's thread used in one stall; other load adds little to it |

A stall over 50 ms is bold. One that another thread causes may read up to 10 ms short.
The exit code is 1 if a case fails, which includes a limit that is not refused.
"""
