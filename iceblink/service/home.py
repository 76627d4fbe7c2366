"""A home: its settings, its archive, and the products and sources that they configure."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from iceblink import plugins
from iceblink.alerts.rules import THRESHOLDS, Rule
from iceblink.errors import BadInput, UnknownName
from iceblink.products.product import Product
from iceblink.section import Section, same_word, spelled
from iceblink.settings import Settings, as_utc, explained, load_settings
from iceblink.sources.source import Source, Want
from iceblink.storage import vintages
from iceblink.storage.store import Store, open_store
from iceblink.storage.view import AsOfView


@dataclass(frozen=True)
class Home:
    settings: Settings
    creates_archive: bool = True
    _products: dict[str, Product] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, folder: Path | str | None = None, as_of: datetime | None = None) -> "Home":
        settings = load_settings(folder, **({} if as_of is None else {"clock": as_of}))
        # A live issue from the future would make every real one look old.
        if not settings.simulated and settings.now() > as_utc(datetime.now(UTC)) + timedelta(1):
            raise BadInput(f"the clock is set to {settings.now()}, which is in the future")
        return cls(settings)

    @cached_property
    def store(self) -> Store:
        return open_store(self.settings, self.creates_archive)

    def now(self) -> pd.Timestamp:
        return pd.Timestamp(self.settings.now())

    @property
    def enabled(self) -> list[str]:
        chosen = self.settings.enabled
        with explained("enabled"):
            names = plugins.names("product") if chosen is None else chosen
            return [plugins.known("product", name) for name in names]

    def options(self, name: str) -> Section:
        return self._section("product", name, plugins.module("product", name).Options)

    def product(self, name: str) -> Product:
        name = plugins.known("product", name)
        if name not in self._products:
            self._products[name] = plugins.module("product", name).declare(self.options(name))
        return self._products[name]

    def source(self, name: str) -> tuple[Source[Any], Section]:
        source: Source[Any] = plugins.module("source", name).SOURCE
        return source, self._section("source", source.name, source.options)

    def wants(self, source: str) -> tuple[Want, ...]:
        inputs: list[Want] = []
        for name in self.enabled:
            # A product whose own file has gone bad fails its own runs, and no other's.
            with suppress(BadInput):
                inputs += self.product(name).inputs
        return tuple(want for want in inputs if want.source == source)

    def view(self, product: Product, issued: pd.Timestamp, run_time: pd.Timestamp) -> AsOfView:
        histories = vintages.histories(self.store, product.sources)
        times = issued, product.calendar.cutoff(issued), run_time
        return AsOfView(self.store, product.name, histories, product.calendar, *times)

    def present_view(self, product: Product) -> AsOfView:
        """All that is known now, for scoring and for pictures. No issue is made from it."""
        now = self.now()
        issued = product.calendar.following(product.calendar.floor(now))
        return replace(self.view(product, issued, now), cutoff=now)

    def rules(self, product: Product) -> list[Rule]:
        """The product's own rules, changed or added to by the user's."""
        rules = {rule.name: rule for rule in product.rules}
        for place, table in self._rule_tables().get(product.name, []):
            with explained("rules", place):
                rule = _changed(rules.get(str(table.get("name"))), table)
                self._check_names(rule, product)
            rules[rule.name] = rule
        return [rule for rule in rules.values() if rule.enabled]

    def check_settings(self) -> None:
        """Raise now whatever a later step would stumble over."""
        for kind, tables in (
            ("product", self.settings.products),
            ("source", self.settings.sources),
        ):
            with explained(f"{kind}s"):
                for name in tables:
                    plugins.known(kind, name)
        with explained("schedules"):
            for name in self.settings.schedules.keys() - set(plugins.names("product")):
                raise UnknownName.among("product", name, plugins.names("product"))
        with explained("watchdog", "to"):
            self._check_destinations(self.settings.watchdog.to)
        for name in self.settings.sources:
            self.source(name)
        for name in {*self.enabled, *self.settings.products, *self._rule_tables()}:
            self.rules(self.product(name))

    def _section(self, kind: str, name: str, options: type[Section]) -> Section:
        tables = self.settings.products if kind == "product" else self.settings.sources
        # A variable's name cannot hold a dash, so the same table may come in two spellings.
        given = [spelled(table) for key, table in tables.items() if same_word(key, name)]
        with explained(f"{kind}s", name):
            table = {key: value for table in given for key, value in table.items()}
            return options.model_validate(table, context={"home": self.settings.home})

    def _rule_tables(self) -> dict[str, list[tuple[str, dict[str, Any]]]]:
        found: dict[str, list[tuple[str, dict[str, Any]]]] = {}
        for number, table in enumerate(map(spelled, self.settings.rules), start=1):
            with explained("rules", str(number)):
                product = plugins.known("product", str(table.get("product", "")))
            others = found.setdefault(product, [])
            if any(other.get("name") == table.get("name") for _, other in others):
                raise BadInput(f"bad setting rules.{number}: another {product} rule has this name")
            others.append((str(number), table | {"product": product}))
        return found

    def _check_destinations(self, names: tuple[str, ...]) -> None:
        for name in set(names) - self.settings.destinations.keys():
            shown = "<a URL: name it under [destinations]>" if ":" in name else name
            raise UnknownName.among("destination", shown, self.settings.destinations)

    def _check_names(self, rule: Rule, product: Product) -> None:
        self._check_destinations(rule.to)
        for name in set(rule.targets) - set(product.targets or rule.targets):
            raise UnknownName.among("target", name, product.targets)


def _changed(default: Rule | None, table: dict[str, Any]) -> Rule:
    replaced = {*THRESHOLDS, "margin"} if table.keys() & THRESHOLDS else set()
    kept = default.model_dump(exclude_unset=True, exclude=replaced) if default else {}
    return Rule.model_validate(kept | table)
