"""From a pasted log to an answer: the facts that it holds, whose failure it is, and the fix."""
