"""Improve on the heuristic's tree for as long as the user allows."""

import itertools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from netwarden.errors import UsageError
from netwarden.rules.model import Rules
from netwarden_deepcut.cost import DEFAULT_TIME_WEIGHT, Cost, forest_cost, joint_cost, objective
from netwarden_deepcut.fields import Family, split_families
from netwarden_deepcut.grafting import FULL, Grafts, Sizes, best_limits
from netwarden_deepcut.groups import Group
from netwarden_deepcut.growing import Growth, plant
from netwarden_deepcut.heuristic import plan_forest
from netwarden_deepcut.nodes import DEFAULT_FORM, Form
from netwarden_deepcut.policy import ENTROPY_WEIGHT, Policy
from netwarden_deepcut.ppo import Agent, PpoAgent
from netwarden_deepcut.recipe import follow, to_recipe
from netwarden_deepcut.rollouts import Environment, Rollouts, Root, join_lessons
from netwarden_deepcut.states import ACTIONS, INPUTS
from netwarden_deepcut.tree import Forest, Tree

MOST_ROLLOUTS = 48  # that one worker grows between two updates of the policy
ROLLOUT_RULES = 100_000  # and fewer where they would hold more rules than this in all
# A policy settles on one way to build the tree. After so many rounds without a notable gain in its
# rollouts' objective, a fresh one looks for another.
PATIENCE, NOTABLE = 100, 0.01
THRIFTS = (1, 4, 16)  # the heuristic's prices of memory; the best of its forests is the start
MOST_BOXES = 200_000  # beyond it a round takes too long, and too much memory, to learn anything


@dataclass(frozen=True)
class Options:
    time_weight: float = DEFAULT_TIME_WEIGHT  # the paper's c
    form: Form = DEFAULT_FORM
    jobs: int = 1  # threads that grow rollouts
    seed: int = 0
    entropy_weight: float = ENTROPY_WEIGHT
    learn: bool = True  # False is random search, for comparison
    graft: bool = True  # False keeps the best whole rollout, as the paper does


class Search:
    """The search for one family's forest. `trees` are always the best so far."""

    def __init__(self, family: Family, options: Options) -> None:
        self.family, self._options = family, options
        self._rng = np.random.default_rng(options.seed)
        self._renew_agent()
        self._whole = Group.whole(family.bounds)
        self._environment = Environment(family.bounds, options.form, options.time_weight)
        self._grafts = Grafts(family.bounds, options.form)
        starts = [plan_forest(family.bounds, options.form, thrift=each) for each in THRIFTS]
        self.trees, self.cost = starts[0], forest_cost(starts[0])
        self.untrained_cost = self.cost
        for trees in starts:
            self._offer(trees)
            self._sow(trees)
        self._first_roots = self._roots()
        self.best_rollout: Cost | None = None
        self.rollouts = 0

    @property
    def can_improve(self) -> bool:
        whole = plant(self.family.bounds, [np.arange(len(self.family.boxes), dtype=np.int32)])
        return bool(whole.nodes["open"][0])

    def advance(self, workers: Executor) -> None:
        """Grow a round of rollouts, keep what is best in them, and learn from them."""
        count = min(max(ROLLOUT_RULES // len(self.family.boxes), 1), MOST_ROLLOUTS)
        given = [self._first_roots, self._roots()] if self._options.graft else []
        seeds = self._rng.spawn(self._options.jobs)
        batches = list(
            workers.map(
                lambda rng: self._environment.roll_out(self._agent, count, rng, given), seeds
            )
        )
        for batch in batches:
            self.rollouts += count
            self._keep_best_rollout(batch)
            if self._options.graft:
                self._graft(batch)
        if lessons := [batch.lesson for batch in batches if batch.lesson]:
            self._agent.learn(join_lessons(lessons), self._rng)
        self._idle_rounds += 1
        if self._idle_rounds > PATIENCE:
            self._renew_agent()

    def _renew_agent(self) -> None:
        self._agent, self._agents_best, self._idle_rounds = Agent(), np.inf, 0
        if self._options.learn:
            self._agent = PpoAgent(Policy(INPUTS, ACTIONS, self._rng), self._options.entropy_weight)

    def _roots(self) -> list[Root]:
        return [
            Root(self.family.bounds, self._whole.subset(tree[0].members)) for tree in self.trees
        ]

    def _score(self, cost: Cost) -> float:
        return float(objective(*cost, self._options.time_weight))

    def _offer(self, trees: list[Growth]) -> None:
        cost = forest_cost(trees)
        if self._score(cost) < self._score(self.cost):
            self.trees, self.cost = trees, cost

    def _keep_best_rollout(self, batch: Rollouts) -> None:
        cost, forest = min(
            zip(batch.costs, batch.forests, strict=True), key=lambda each: self._score(each[0])
        )
        if self._score(cost) < self._agents_best - NOTABLE:
            self._agents_best, self._idle_rounds = self._score(cost), 0
        self.best_rollout = min(self.best_rollout or cost, cost, key=self._score)
        if self._score(cost) < self._score(self.cost):
            recipes = (to_recipe(batch.growth, tree) for tree in forest)
            self._offer([follow(self.family.bounds, each, self._options.form) for each in recipes])

    def _graft(self, batch: Rollouts) -> None:
        if self._grafts.used > FULL:
            self._grafts.clear()
            self._sow(self.trees)
        sizes = self._grafts.record(batch.growth, batch.groups)
        # A group's last row is its best, since it has seen the others.
        latest = {group.key: tree for tree, group in enumerate(batch.groups)}
        forests = {tuple(latest[batch.groups[tree].key] for tree in each) for each in batch.forests}
        for forest in sorted(forests):
            self._try_limits([batch.groups[tree] for tree in forest], sizes[list(forest)])

    def _try_limits(self, groups: Sequence[Group], sizes: Sizes) -> None:
        score, limits = best_limits(sizes, self._options.time_weight)
        if score < self._score(self.cost):
            self._offer([self._grafts.assemble(*each) for each in zip(groups, limits, strict=True)])

    def _sow(self, trees: list[Growth]) -> None:
        """Let rollouts build on a forest's subtrees."""
        for tree in trees:
            self._grafts.record(tree, [self._whole.subset(tree[0].members)])


class Training:
    """Trains each family's forest in turn."""

    def __init__(self, rules: Rules, options: Options) -> None:
        if not 0 <= options.time_weight <= 1:
            raise UsageError(f"c must be from 0 to 1, not {options.time_weight}")
        if len(rules.boxes) > MOST_BOXES:
            raise UsageError(
                f"{rules.path} is too large to train on: the limit is {MOST_BOXES:,} rules"
            )
        self._rules, self._options = rules, options
        self._stopped = False
        self.searches = [Search(family, options) for family in split_families(rules.boxes)]

    def run(
        self,
        seconds: float,
        report: Callable[[float], None] | None = None,
        rounds: int | None = None,
    ) -> Tree:
        """Train for so long, and tell `report` the seconds spent after each round.

        With `rounds` as the tighter limit, a seed always gives the same tree.
        """
        began = time.monotonic()
        turns = itertools.cycle([search for search in self.searches if search.can_improve])
        # The matrices are small, and BLAS's own threads would only fight the workers.
        with threadpool_limits(1), ThreadPoolExecutor(self._options.jobs) as workers:
            for search in itertools.islice(turns, rounds):
                if self._stopped or time.monotonic() - began >= seconds:
                    break
                search.advance(workers)
                if report:
                    report(time.monotonic() - began)
        forests = [Forest(search.family, search.trees) for search in self.searches]
        return Tree(self._rules, forests, self._options.form)

    def stop(self) -> None:
        """Make `run` return its best tree when the present round ends."""
        self._stopped = True

    @property
    def rollouts(self) -> int:
        return sum(search.rollouts for search in self.searches)

    @property
    def cost(self) -> Cost:
        """That of the best tree so far."""
        return joint_cost(search.cost for search in self.searches)
