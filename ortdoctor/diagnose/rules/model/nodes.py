"""Finds the node at which a model fails, and the smallest part that fails alike."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import get_args

from ortdoctor.diagnose.rules.model.trials import ModelTrials, same_failure, with_model
from ortdoctor.diagnose.search import Untried, first_where
from ortdoctor.facts.queries import has_passed
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.model import ModelRun, Node, NodeInput
from ortdoctor.facts.snapshot.model_change import Cut, Opening, Weights
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.record import record

DEEPEST = 8
MOST_TURNS = 1 << 16


@record
class Culprit:
    """The graph passes up to this node, and fails with it."""

    node: Node
    index: int
    inputs: tuple[NodeInput, ...]
    opened: tuple[Opening, ...] = ()
    within: tuple[Node, ...] = ()  # the nodes that were opened, outermost first
    is_only_named: bool = False  # by the error; no part of the graph could be seen to pass

    @property
    def has_contents(self) -> bool:
        return self.node.calls_function or self.node.operator in ("If", "Loop", "Scan")


@record
class NodeSearch:
    trials: ModelTrials
    change: Change  # under which the whole model ends in `failure`
    failure: ModelRun

    def fails(self, opened: tuple[Opening, ...], cut: Cut | None) -> bool:
        return self.trials.fails_like(with_model(self.change, opened=opened, cut=cut), self.failure)

    def find(self, count: int, opened: tuple[Opening, ...] = ()) -> Culprit | None:
        low = opened[-1].node if opened else 0
        if count <= low:
            return None
        if not opened and (named := self._named_culprit()):
            return named
        end = self._first_failing(lambda end: self.fails(opened, Cut(end)), low, count, opened)
        if not self.fails(opened, Cut(end)):
            return None
        before = self._run(opened, Cut(end - 1, watch=True))
        # Asking for the values can fail by itself, for a type that the API cannot return.
        if not (self._is_clear(before) or self._is_clear(self._run(opened, Cut(end - 1)))):
            return None
        node = self._run(opened, Cut(end)).last_node
        return Culprit(node, end - 1, before.watched, opened) if node else None

    def suspects(self, count: int) -> tuple[int, int]:
        """The first and the last node that the bisection has not cleared yet."""
        failing, passing = [count], [0]

        def fails(end: int) -> bool:
            has_failed = self.fails((), Cut(end))
            (failing if has_failed else passing).append(end)
            return has_failed

        with suppress(Untried):
            self._first_failing(fails, 0, count, ())
        return max(passing), min(failing) - 1

    def inside(self, outer: Culprit) -> Culprit | None:
        """The node within a function or a subgraph, if it fails there without its wrapping."""
        if not outer.has_contents or len(outer.opened) >= DEEPEST:
            return None
        for choice in self._choices(outer):
            opened = (*outer.opened, Opening(outer.index, choice))
            if not self.fails(opened, None):
                continue
            inner = self.find(self._run(opened, None).node_count or 0, opened)
            # The turns before the chosen one are still made by the loop itself.
            if inner and not any(" so far~" in name for name in inner.node.outputs):
                return replace(inner, within=(*outer.within, outer.node))
        return None

    def smallest(self, culprit: Culprit) -> Change | None:
        """The fewest nodes, and then as few of the user's weights as will do."""
        end, opened = culprit.index + 1, culprit.opened

        def fails_with(count: int) -> bool:
            return self.fails(opened, Cut(end, start=end - count))

        count = 1 if fails_with(1) else first_where(fails_with, 1, end)
        if not fails_with(count):
            return None
        choices: tuple[Weights, ...] = get_args(Weights)
        cuts = (Cut(end, start=end - count, weights=weights) for weights in choices)
        cut = next(cut for cut in cuts if self.fails(opened, cut))
        return with_model(self.change, opened=opened, cut=cut)

    def _named_culprit(self) -> Culprit | None:
        """A provider that compiles parts of the graph may refuse a cut for a reason of its own.

        So at a node that the error itself names, any refusal will do. If the cut before that node
        is refused in a new way too, no bisection can be trusted, and the name is all that there is.
        """
        ours = self.failure.outcome
        named = self.failure.named_nodes if ours.provider != CPU else ()
        for index in named:
            run = self._run((), Cut(index + 1))
            if not (run.outcome.raised and run.outcome.stage == ours.stage and run.last_node):
                continue
            before = self._run((), Cut(index, watch=True))
            if self._is_clear(before):
                return Culprit(run.last_node, index, before.watched)
            if before.outcome.stage == "session" and not same_failure(before.outcome, ours):
                return Culprit(run.last_node, index, (), is_only_named=True)
        return None

    def _first_failing(
        self, fails: Callable[[int], bool], low: int, high: int, opened: tuple[Opening, ...]
    ) -> int:
        """The nodes that the error names are tried first. A right guess takes two trials."""
        if opened:
            return first_where(fails, low, high)
        for index in self.failure.named_nodes:
            for end in index + 1, index:
                if low < end < high:
                    low, high = (low, end) if fails(end) else (end, high)
        return first_where(fails, low, high)

    def _is_clear(self, run: ModelRun) -> bool:
        """A graph that loads is clear of a failure to load, whatever its inputs then cause."""
        ours, theirs = self.failure.outcome, run.outcome
        loads = (ours.stage, theirs.stage) == ("session", "run") and not same_failure(ours, theirs)
        return has_passed(run) or loads

    def _choices(self, outer: Culprit) -> list[int]:
        if outer.node.calls_function:
            return [0]
        if self.failure.outcome.stage != "run":
            return [0, 1] if outer.node.operator == "If" else [0]
        if outer.node.operator == "If":
            # The branch that was not taken may fail too, and be no cause of anything.
            return [int(x == "0") for value in outer.inputs[:1] for x in value.offending_values]

        def passes_by(turn: int) -> bool:
            return has_passed(self._run((*outer.opened, Opening(outer.index, turn)), None))

        low, high = -1, 0
        while passes_by(high):
            if high >= MOST_TURNS:
                return []
            low, high = high, 4 * high or 1
        return [first_where(lambda turn: not passes_by(turn), low, high)]

    def _run(self, opened: tuple[Opening, ...], cut: Cut | None) -> ModelRun:
        return self.trials.run(with_model(self.change, opened=opened, cut=cut))
