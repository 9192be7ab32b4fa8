"""The reading engine: from tables and text of any size to whole episodes in order.

Only `corpus.large` and `corpus.fold` use it. docs/reading-engine.md describes its steps. Its data
are of four kinds:

- a `Share` is the stretch of a source that one task reads;
- a `Block` holds some episodes, or fragments of episodes, in arrays;
- a `Spilled` block waits on disk;
- the `Store` is the result: spilled blocks of whole episodes, and what is known of them all.
"""
