"""A fault that only Node's own message shows."""

from __future__ import annotations

from ortdoctor.diagnose.rules.base import Code, Layer

NODE_BINDING_RELOADED = Code(
    "node-binding-reloaded",
    Layer.LINKING,
    "onnxruntime-node is loaded again after the thread that loaded it has ended",
    """
    In older releases onnxruntime_binding.node registers itself with Node only as it is first
    loaded. When the worker thread that loaded it ends, Node forgets it, so the next `require` fails
    with "Module did not self-register". 1.14.0 does so, and 1.31.1 does not.

    Upgrade, or require onnxruntime-node in the main thread too, before any worker starts.
    """,
)
