"""Which fit of each model serves an issue: refits on a fixed calendar, and promotion."""

import hashlib
import logging
import math
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
from pydantic_core import to_json
from sqlmodel import select

from iceblink import __version__
from iceblink.errors import NotEnoughData, UnknownName
from iceblink.models.contract import Job, Model, Weights
from iceblink.models.networks.device import training_on
from iceblink.products.product import Product
from iceblink.service.home import Home
from iceblink.storage import fits, options, vintages
from iceblink.storage.tables import Fit, Promotion
from iceblink.storage.view import AsOfView

log = logging.getLogger(__name__)


def seed_for(product: str, model: str, date: pd.Timestamp) -> int:
    return zlib.crc32(f"{product} {model} {date:%Y-%m-%dT%H}".encode()) >> 1


@dataclass(frozen=True)
class Workshop:
    """Hands out the weights for one view, fitting whatever the archive lacks."""

    home: Home
    product: Product
    view: AsOfView
    in_use: dict[str, Fit] = field(default_factory=dict)
    _failed: dict[str, Exception] = field(default_factory=dict)
    _scores: dict[int, float | None] = field(default_factory=dict)
    _earlier: dict[pd.Timestamp, "Workshop"] = field(default_factory=dict)

    @cached_property
    def models(self) -> dict[str, Model]:
        return {model.name: model for model in self.product.models()}

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise UnknownName.among("model", name, self.models)
        return self.models[name]

    @cached_property
    def _options_digest(self) -> str:
        changed = options.recorded(self.home.options(self.product.name))
        return "+" + hashlib.sha256(to_json(changed)).hexdigest()[:8] if changed else ""

    def version(self, model: Model) -> str:
        return model.version if model.pinned else model.version + self._options_digest

    def job(self, model: Model) -> Job:
        seed = seed_for(self.product.name, model.name, model.refit(self.view.issued))
        return Job(self.view, seed, self.weights)

    def weights(self, name: str) -> Weights:
        if name in self._failed:
            raise self._failed[name]
        if name not in self.in_use:
            try:
                self.in_use[name] = self._choose(self.model(name))
            except Exception as error:
                self._failed[name] = error
                raise
        return fits.weights_of(self.home.store, self.in_use[name])

    def _at(self, refit: pd.Timestamp) -> "Workshop":
        if refit not in self._earlier:
            view = replace(self.view.earlier(refit), read=set())
            self._earlier[refit] = Workshop(self.home, self.product, view)
        return self._earlier[refit]

    def _choose(self, model: Model) -> Fit:
        key = self.product.name, model.name, model.version
        if model.pinned and (first := fits.first(self.home.store, *key, self.view.issued)):
            return first
        refit = model.refit(self.view.issued)
        try:
            candidate = self._at(refit)._fitted(model)
        except NotEnoughData:
            # A home whose data begin after the refit date has only the issue's own view.
            return self._fitted(model)
        if model.score is None or not self._at(refit)._can_judge(model, candidate):
            return candidate
        try:
            incumbent = self._at(model.refit(refit - pd.Timedelta(seconds=1)))._fitted(model)
        except NotEnoughData:
            return candidate
        return candidate if self._at(refit)._promotes(model, candidate, incumbent) else incumbent

    def _fitted(self, model: Model) -> Fit:
        store, product, refit = self.home.store, self.product.name, self.view.issued
        key = {"product": product, "model": model.name, "version": self.version(model)}
        query = select(Fit).filter_by(**key, refit=refit, inputs=self.view.digest)
        if stored := store.first(query):
            return stored
        with store.lock(f"fit-{product}-{model.name}-{refit:%Y%m%d%H}"):
            return store.first(query) or self._fit(model, key)

    def _fit(self, model: Model, key: dict[str, Any]) -> Fit:
        if model.fit is None:
            raise ValueError(f"{model.name} has no weights")
        job, refit = self.job(model), self.view.issued
        with training_on(self.home.settings.device):
            file = fits.put_weights(self.home.store, self.product.name, model.fit(job))
        fit = Fit(
            **key,
            refit=refit,
            inputs=self.view.digest,
            seed=job.seed,
            code_version=__version__,
            vintages=sorted(self.view.read),
            file=file,
        )
        with vintages.held(self.home.store, fit.vintages), self.home.store.writing() as session:
            session.add(fit)
        log.info("fitted %s %s as of %s", self.product.name, model.name, refit.date())
        return fit

    def _can_judge(self, model: Model, candidate: Fit) -> bool:
        """Without data to score on, the incumbent is not worth fitting."""
        judged = select(Promotion).filter_by(candidate_id=candidate.id)
        return bool(self.home.store.first(judged)) or self._score(model, candidate) is not None

    def _promotes(self, model: Model, candidate: Fit, incumbent: Fit) -> bool:
        store, key = self.home.store, (candidate.id, incumbent.id)
        with store.lock(f"promote-{self.product.name}-{model.name}"):
            if (decision := store.get(Promotion, key)) is None:
                new, old = (self._loss(model, fit) for fit in (candidate, incumbent))
                decision = Promotion(
                    candidate_id=candidate.id,
                    incumbent_id=incumbent.id,
                    candidate_loss=new,
                    incumbent_loss=old,
                    promoted=old is None or (new is not None and new <= old),
                )
                with store.writing() as session:
                    session.add(decision)
        return decision.promoted

    def _loss(self, model: Model, fit: Fit) -> float | None:
        loss = self._score(model, fit)
        return loss if loss is not None and math.isfinite(loss) else None

    def _score(self, model: Model, fit: Fit) -> float | None:
        """None for weights that no longer fit the data, as when a series has been added."""
        assert model.score is not None
        if fit.id not in self._scores:
            try:
                weights = fits.weights_of(self.home.store, fit)
                self._scores[fit.id] = float(model.score(self.job(model), weights))
            except NotEnoughData:
                self._scores[fit.id] = None
        return self._scores[fit.id]
