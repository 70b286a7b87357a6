"""Answer the `classify` hook with decision trees: trained ones where they fit the rules."""

from __future__ import annotations

import contextlib
import logging
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

from netwarden import Context, NetwardenError, Settings, hookimpl

if TYPE_CHECKING:
    from netwarden import Rules
    from netwarden.records import Records
    from netwarden_deepcut.fields import Indexes
    from netwarden_deepcut.tree import Tree

log = logging.getLogger(__name__)


class DeepCutSettings(Settings, frozen=True):
    # A file from `netwarden train deepcut`, on another machine or under another user.
    model: str = ""
    # Use what `train deepcut` left in the state folder. Turn it off to time the untrained tree.
    remembered: bool = True


class DeepCut:
    def __init__(self) -> None:
        self._trees: weakref.WeakKeyDictionary[Rules, Tree] = weakref.WeakKeyDictionary()
        self._notes: dict[str, str] = {}

    @hookimpl
    def settings(self) -> type[Settings]:
        return DeepCutSettings

    @hookimpl
    def start(self, settings: DeepCutSettings, context: Context) -> None:
        self._notes = context.notes
        if settings.model and context.rules:
            self._adopt(Path(settings.model), context.rules)

    @hookimpl
    def classify(
        self, rules: Rules, headers: Records, start: Indexes | None, settings: DeepCutSettings
    ) -> Indexes:
        if rules not in self._trees:
            from netwarden_deepcut.tree import heuristic_tree

            trained = self._recall(rules) if settings.remembered else None
            # No trials: a run looks up flows, not packets, so they would cost more than they save.
            self._trees[rules] = trained or heuristic_tree(rules, trial_work=0)
        return self._trees[rules].lookup(headers, start)

    def _adopt(self, model: Path, files: tuple[Rules, ...]) -> None:
        from netwarden_deepcut.models import OtherRulesError

        for rules in (each for each in files if each.uses_boxes):
            with contextlib.suppress(OtherRulesError):
                self._trees[rules] = self._load(model, rules)
                return
        log.warning("%s was trained on other rules, and is not used", model)

    def _recall(self, rules: Rules) -> Tree | None:
        from netwarden_deepcut.models import remembered_folder, remembered_path

        try:
            if remembered_folder().exists() and (path := remembered_path(rules)).exists():
                return self._load(path, rules)
        except (NetwardenError, OSError) as error:  # the untrained tree gives the same answers
            log.warning("a trained tree is not used: %s", error)
        return None

    def _load(self, model: Path, rules: Rules) -> Tree:
        from netwarden_deepcut.models import load_tree

        tree = load_tree(model, rules)
        self._notes["deepcut"] = f"{rules.path} was looked up in the trained tree {model}"
        return tree
