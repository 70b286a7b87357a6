"""Let an agent grow many forests at once, and reward each of its decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.records import Records
from netwarden_deepcut.cost import Amounts, Cost, objective, partition_cost, subtree_costs
from netwarden_deepcut.fields import Bounds, Indexes
from netwarden_deepcut.groups import Group
from netwarden_deepcut.growing import Growth, grow, plant
from netwarden_deepcut.nodes import CUTS, NO_CUT, Cuts, Form
from netwarden_deepcut.policy import Floats
from netwarden_deepcut.ppo import Agent, Lesson
from netwarden_deepcut.states import allowed_actions, encode, grades_in, useful_partitions

# As in NeuroCuts, partitions come only above the cuts. Each rollout draws how many may lie one
# below another, up to this. Else an agent that cannot cut well yet learns only to partition.
MOST_PARTITIONS = 3
LESSON_SIZE = 2048
DECIDED_AT_ONCE = 1024  # nodes; the network takes 4 kB for each, and a level may have 100,000
REMEMBERED_RULES = 4_000_000  # in the groups that are kept for the next rollouts


class Root:
    """A group of rules before any cut: the node at which the agent may partition."""

    def __init__(self, bounds: Bounds, group: Group) -> None:
        self.group = group
        self.node = plant(bounds, [group.members]).nodes
        self.grades = grades_in(group)
        self.partitions = useful_partitions(self.grades, whole=len(group) == bounds.shape[1])
        self.parts: dict[int, list[Root]] = {}


@dataclass
class _Top:
    """What one rollout did at a `Root`."""

    root: Root
    rollout: int
    partitions_left: int
    action: int = NO_CUT
    parts: list["_Top"] = field(default_factory=list)
    cost: Cost = Cost(0, 0)  # noqa: RUF009

    @property
    def partitions(self) -> NDArray[np.bool_]:
        return self.root.partitions & (self.partitions_left > 0)


class Rollouts(NamedTuple):
    """Forests that were grown together."""

    growth: Growth
    groups: list[Group]  # by tree
    forests: list[list[int]]  # each rollout's trees
    costs: list[Cost]  # by rollout; a node that was cut short is punished
    lesson: Lesson | None


class Environment:
    """One family's rules, as the agent meets them."""

    def __init__(self, bounds: Bounds, form: Form, time_weight: float) -> None:
        self._bounds, self._form, self._time_weight = bounds, form, time_weight
        self._whole = Root(bounds, Group.whole(bounds))
        self._remembered = 0

    def roll_out(
        self, agent: Agent, count: int, rng: np.random.Generator, given: Sequence[list[Root]] = ()
    ) -> Rollouts:
        """Grow `count` forests. Some start from one of the `given` partitions."""
        if self._remembered > REMEMBERED_RULES:
            self._whole.parts, self._remembered = {}, 0
        tops = self._partition(agent, self._starts(count, given, rng), rng)
        planted = [top for top in tops if not top.parts]
        grades = np.array([top.root.grades for top in planted])

        def decide(nodes: Records) -> Cuts:
            allowed = allowed_actions(nodes, self._form)
            states = encode(nodes, grades[nodes["tree"]]) if agent.learns else allowed
            return agent.act(states, allowed, rng).astype(np.int8)

        def choose(nodes: Records, members: Indexes, depth: int) -> Cuts:
            if depth == 0:
                return np.array([planted[tree].action for tree in nodes["tree"]], np.int8)
            starts = range(0, len(nodes), DECIDED_AT_ONCE)
            return np.concatenate([decide(nodes[at : at + DECIDED_AT_ONCE]) for at in starts])

        groups = [top.root.group for top in planted]
        growth = grow(
            self._bounds, [group.members for group in groups], self._form, choose, spare=0
        )
        costs = subtree_costs(growth, punish=True)
        forests: list[list[int]] = [[] for _ in range(count)]
        for tree, top in enumerate(planted):
            top.cost = Cost(int(costs[0][0][tree]), int(costs[0][1][tree]))
            forests[top.rollout].append(tree)
        for top in reversed(tops):
            if top.parts:
                top.cost = partition_cost(part.cost for part in top.parts)
        totals = [partition_cost(planted[tree].cost for tree in forest) for forest in forests]
        lesson = None
        if agent.learns:
            below = self._cut_lesson(growth, costs, grades, rng)
            lesson = join_lessons([self._top_lesson(tops), below])
        return Rollouts(growth, groups, forests, totals, lesson)

    def _starts(
        self, count: int, given: Sequence[list[Root]], rng: np.random.Generator
    ) -> list[_Top]:
        tops = []
        for rollout, draw in enumerate(
            rng.integers(MOST_PARTITIONS + len(given), size=count).tolist()
        ):
            if draw < len(given):  # every other one may part its groups once more
                tops += [_Top(root, rollout, rollout % 2) for root in given[draw]]
            else:
                tops.append(_Top(self._whole, rollout, draw - len(given) + 1))
        return tops

    def _partition(self, agent: Agent, waiting: list[_Top], rng: np.random.Generator) -> list[_Top]:
        """Let the agent act at the top until it has chosen a cut for every group."""
        tops: list[_Top] = []
        while waiting:
            tops += waiting
            deciding = [top for top in waiting if top.root.node["open"][0]]
            waiting = []
            actions = agent.act(*self._observe(deciding), rng).tolist() if deciding else []
            for top, action in zip(deciding, actions, strict=True):
                top.action = action
                if action >= CUTS:
                    parts = self._parts(top.root, action - CUTS)
                    top.parts = [_Top(part, top.rollout, top.partitions_left - 1) for part in parts]
                    waiting += top.parts
        return tops

    def _parts(self, root: Root, partition: int) -> list[Root]:
        known = root.parts
        if partition not in known:
            known[partition] = [
                Root(self._bounds, each) for each in root.group.partition(partition)
            ]
            self._remembered += len(root.group)
        return known[partition]

    def _observe(self, tops: list[_Top]) -> tuple[Floats, NDArray[np.bool_]]:
        nodes = join_nodes([top.root.node for top in tops])
        grades, partitions = [top.root.grades for top in tops], [top.partitions for top in tops]
        allowed = allowed_actions(nodes, self._form, np.array(partitions))
        return encode(nodes, np.array(grades)), allowed

    def _top_lesson(self, tops: list[_Top]) -> Lesson:
        tops = [top for top in tops if top.action != NO_CUT]
        accesses, sizes = np.array([top.cost for top in tops]).T
        rewards = self._rewards(accesses, sizes, np.array([len(top.root.group) for top in tops]))
        return Lesson(*self._observe(tops), np.array([top.action for top in tops]), rewards)

    def _cut_lesson(
        self,
        growth: Growth,
        costs: list[tuple[Amounts, Amounts]],
        grades: NDArray[np.bool_],
        rng: np.random.Generator,
    ) -> Lesson:
        """Sample the cuts below the roots. A node with more rules is likelier to be drawn."""
        nodes = join_nodes([level.nodes for level in growth])
        accesses, sizes = (np.concatenate(column) for column in zip(*costs, strict=True))
        weights = nodes["count"] * (nodes["cut"] != NO_CUT)
        weights[: len(growth[0].nodes)] = 0
        rows = np.flatnonzero(rng.random(len(nodes)) * weights.sum() < weights * float(LESSON_SIZE))
        nodes = nodes.take(rows)
        return Lesson(
            encode(nodes, grades[nodes["tree"]]),
            allowed_actions(nodes, self._form),
            nodes["cut"].astype(np.int64),
            self._rewards(accesses[rows], sizes[rows], nodes["count"]),
        )

    def _rewards(self, accesses: Amounts, sizes: Amounts, rules: Amounts) -> Floats:
        # Bytes for each rule rank a node's actions as bytes do, and leave the critic less to learn.
        rewards: Floats = -objective(accesses, sizes / rules, self._time_weight)
        return rewards.astype(np.float32)


def join_lessons(lessons: list[Lesson]) -> Lesson:
    return Lesson(*(np.concatenate(column) for column in zip(*lessons, strict=True)))


def join_nodes(arrays: list[Records]) -> Records:
    """Concatenate records as bytes, which is many times faster than field by field."""
    return np.concatenate([each.view(np.uint8) for each in arrays]).view(arrays[0].dtype)
