import math

import numpy as np
import pytest

from netwarden import UsageError, load_rules
from netwarden_deepcut import build_tree, grafting, training
from netwarden_deepcut.cost import objective
from netwarden_deepcut.fields import split_families
from netwarden_deepcut.groups import EFFICUTS, Group
from netwarden_deepcut.nodes import DEFAULT_FORM, PAPER_FORM, WIDEST_BITS
from netwarden_deepcut.training import Options, Training
from tests.plugins.deepcut.generated import assert_exact, make_spans, to_rules, write_classbench


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    return load_rules(write_classbench(tmp_path_factory.mktemp("rules") / "acl", 200))


def train(rules, rounds, **options):
    return Training(rules, Options(**options)).run(math.inf, rounds=rounds)


@pytest.mark.parametrize("form", [DEFAULT_FORM, PAPER_FORM])
@pytest.mark.parametrize("graft", [True, False])
def test_a_trained_tree_is_exact(form, graft):
    spans = make_spans(200, (4, 6))
    assert_exact(train(to_rules(spans), 8, form=form, graft=graft, jobs=2, time_weight=0), spans)


def test_too_many_rules_are_not_trained_on(rules, monkeypatch):
    monkeypatch.setattr(training, "MOST_BOXES", len(rules) - 1)
    with pytest.raises(UsageError, match="too large to train on"):
        train(rules, 1)


def test_training_improves_on_the_heuristic(rules):
    before, after = (train(rules, rounds, form=PAPER_FORM).cost for rounds in (0, 25))
    assert objective(*after, 0.8) < objective(*before, 0.8)


def test_ppo_finds_a_better_rollout_than_as_many_random_ones(rules):
    def best_rollout(learn):
        run = Training(rules, Options(form=PAPER_FORM, learn=learn, graft=False))
        run.run(math.inf, rounds=30)
        return objective(*run.searches[0].best_rollout, 0.8)

    assert best_rollout(learn=True) < best_rollout(learn=False)


def test_c_trades_accesses_for_bytes(rules):
    small, fast = (train(rules, 20, time_weight=c).cost for c in (0, 1))
    assert small.bytes < fast.bytes
    assert fast.accesses < small.accesses


def test_the_papers_form_cuts_into_at_most_32(rules):
    cuts = np.concatenate([each.cuts for each in train(rules, 5, form=PAPER_FORM).recipes[4]])
    assert (cuts[cuts >= 0] % WIDEST_BITS).max() < 5


def test_a_seed_gives_one_tree_however_threads_interleave(rules):
    first, second = (train(rules, 6, jobs=3, time_weight=0.2).recipes[4] for _ in range(2))
    assert [each.cuts.tolist() for each in first] == [each.cuts.tolist() for each in second]


def test_a_full_table_of_subtrees_costs_no_exactness(monkeypatch):
    monkeypatch.setattr(grafting, "SLOTS", 128)
    monkeypatch.setattr(training, "FULL", 64)
    spans = make_spans(200)
    assert_exact(train(to_rules(spans), 6, time_weight=0), spans)


@pytest.mark.parametrize("count", [0, 5])
def test_training_ends_at_once_when_one_leaf_holds_the_rules(count):
    tree = build_tree(to_rules(make_spans(count)), train_seconds=math.inf)
    assert tree.cost.accesses == min(count, 1)


@pytest.mark.parametrize("c", [-0.1, 1.1, math.nan])
def test_c_outside_its_range_is_refused(rules, c):
    with pytest.raises(UsageError, match="c must be"):
        build_tree(rules, train_seconds=1, c=c)


def test_efficuts_keeps_rules_apart_that_are_large_in_different_addresses():
    anywhere, host, rest = (0, 2**32 - 1), (7, 7), [(1, 1)] * 3
    spans = [(4, [*ends, *rest]) for ends in [(anywhere, host), (host, anywhere)] * 2]
    (family,) = split_families(to_rules(spans).boxes)
    groups = Group.whole(family.bounds).partition(EFFICUTS)
    assert sorted(group.members.tolist() for group in groups) == [[0, 2], [1, 3]]
