"""Times benchmarks in the working tree against the same benchmarks at a commit.

Each of the two versions is copied into a *side*. A *pair* is a fresh process on each side, and the
two take *turns* at each benchmark. The calls run from `layer` through `suite_comparison`, `timer`,
`pair` and `turns` to `process`, which talks to the `probe` inside each process.
"""
