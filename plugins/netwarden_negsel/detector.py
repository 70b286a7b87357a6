"""Negative selection over one run's traffic: with a given model, or with one that it learns."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from netwarden import Alert, Batch, Context, NetwardenError
from netwarden.records import Records
from netwarden.storage import learned_file, state_folder
from netwarden_learning.activity import Observer
from netwarden_learning.models import require_packet_features
from netwarden_learning.reporting import Reporter
from netwarden_negsel.model import NegselModel, load
from netwarden_negsel.settings import NegselSettings
from netwarden_negsel.warm_up import WarmUp

log = logging.getLogger(__name__)

NAME = "negsel"


class Detector:
    def __init__(self, settings: NegselSettings, context: Context) -> None:
        self._settings, self._context = settings, context
        self._observer, self._reporter = Observer.of(context), Reporter(NAME, settings, context)
        self._warm_up: WarmUp | None = None
        self._model: NegselModel | None = None
        self._now = 0
        if settings.model:
            self._model = self._load(Path(settings.model).expanduser())
            return
        if context.live:
            self._resume()
        self._warm_up = WarmUp(settings, has_model=self._model is not None)
        self._note_progress()

    def detect(self, batch: Batch, alerts: Sequence[Alert]) -> Iterator[Alert]:
        self._reporter.hear(alerts, self._now)
        sightings, warm_up = self._observer.observe(batch), self._warm_up
        if warm_up:
            warm_up.flagged.advance(self._now)
            warm_up.flagged.add(alerts)
        while len(sightings):
            count = warm_up.take(sightings) if warm_up else len(sightings)
            yield from self._judge(sightings[:count])
            sightings = sightings[count:]
            if warm_up and len(sightings):
                self._adopt(warm_up.learn(int(sightings["time"][0])))
        self._now = batch.end
        self._note_progress()

    def _judge(self, sightings: Records) -> list[Alert]:
        if self._model is None or not len(sightings):
            return []
        alerts = list(self._reporter.report(self._model, self._model.threshold, sightings))
        if self._warm_up:  # or an attack that lasts would become normal
            self._warm_up.flagged.add(alerts)
        return alerts

    def _adopt(self, model: NegselModel | None) -> None:
        if model is None:
            return
        if self._context.live:
            if self._model is None:
                log.info("negsel has learned what is normal here, and now reports what is not")
            self._keep(model)
        self._model = model
        self._context.notes.pop(NAME, None)

    def _note_progress(self) -> None:
        if self._warm_up and self._model is None:
            progress = self._warm_up.progress(self._now)
            self._context.notes[NAME] = f"still learning what is normal, and silent ({progress})"

    def _load(self, path: Path) -> NegselModel:
        model, budget = load(path), self._settings.false_alarms
        require_packet_features(model, path)
        return model if budget is None else dataclasses.replace(model, false_alarms=budget)

    def _state_file(self) -> Path:
        return learned_file(NAME, self._context.inputs)

    def _resume(self) -> None:
        """Go on with what an earlier watch of the same interfaces has learned."""
        try:
            self._model = self._load(self._state_file()) if self._state_file().exists() else None
        except (NetwardenError, OSError) as error:
            log.warning("negsel starts afresh: %s", error)
        if self._model is None:
            log.info("negsel is learning what is normal here, and is silent until it has")

    def _keep(self, model: NegselModel) -> None:
        try:
            state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            model.save(self._state_file())
        except (NetwardenError, OSError) as error:
            log.warning("negsel will have to learn again after a restart: %s", error)
