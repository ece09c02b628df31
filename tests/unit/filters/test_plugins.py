import tomllib
from pathlib import Path

import numpy as np
import pytest

from stowage.config import ConfigError, Option, load_config, parse_config, readers
from stowage.filters.base import Check, Filter
from stowage.weighers.base import Weigher
from stowage.weighers.normalised import NormalisedWeigher
from tests.builders import engine, node, place, pod
from tests.unit.filters.helpers import asking, pending_reason

EXAMPLE = Path(__file__).parents[3] / "examples/plugin"


LONGEST_NAME = Option("longest_name", readers.count(1), 63, "The most letters in a host's name")


class ShortNameFilter(Filter):
    def checks(self, request, cluster):
        short = cluster.column("short", lambda host: len(host.name) <= self.config[LONGEST_NAME], np.bool_)
        yield Check(short, "the name is too long")


class LongNameWeigher(NormalisedWeigher):
    option = Option("name_weight_multiplier", readers.NUMBER, 1.0, "Positive prefers long names")

    def raw(self, request, cluster):
        return cluster.column("length", lambda host: len(host.name), np.int64)


class GreedyFilter(ShortNameFilter):
    option = Option("max_attempts", readers.count(1), 1, "Taken already")


class FussyFilter(Filter):
    def checks(self, request, cluster):
        if "fussy" in request.info.labels:
            raise KeyError("oops")
        return ()


class BrokenWeigher(NormalisedWeigher):
    def raw(self, request, cluster):
        raise KeyError("oops")


class WildWeigher(Weigher):
    score = 0.0

    def scores(self, request, cluster, rows):
        return np.where(rows == rows[0], self.score, 0.0)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts entry points where pip would put them."""

    def write(groups):
        folder = tmp_path / "plugin-1.0.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
        sections = ([f"[{group}]", *map(" = ".join, points.items())] for group, points in groups.items())
        (folder / "entry_points.txt").write_text("\n".join(line for section in sections for line in section))
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.syspath_prepend(EXAMPLE)

    return write


@pytest.fixture
def example(install):
    install(tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"])
    power = {"big": ("mains", "900"), "lean": ("mains", "300"), "laptop": ("battery", "40"), "odd": ("", "n-a")}
    return [node(name, labels={"power": source, "watts": watts}) for name, (source, watts) in power.items()]


def test_the_example_filters_and_weighs(example):
    config = load_config(EXAMPLE / "config.yaml")
    keys = "enabled_filters", "weight_classes", "plugin_weight_multipliers"
    scheduler = engine(*example, **{key: getattr(config, key) for key in keys})
    assert scheduler.decide(pod()).feasible_names() == ["laptop", "lean", "big", "odd"]
    assert scheduler.decide(pod()).ranking.weights["WattsWeigher"].max() == 2
    assert scheduler.decide(asking({"power:source": "mains"})).feasible_names() == ["lean", "big"]


def test_an_installed_plug_in_is_off_until_it_is_listed(example):
    decision = engine(*example).decide(asking({"power:source": "mains"}))
    assert len(decision.feasible_names()) == 4
    assert "WattsWeigher" not in decision.ranking.weights


def test_a_misspelt_plug_in_gets_its_right_name(example):
    with pytest.raises(ConfigError, match="did you mean MainsPowerFilter"):
        parse_config("enabled_filters: [MainPowerFilter]")


@pytest.fixture
def with_options(install):
    filters = {name: f"{__name__}:{name}" for name in ("ShortNameFilter", "GreedyFilter")}
    install({"stowage.filters": filters, "stowage.weighers": {"LongNameWeigher": f"{__name__}:LongNameWeigher"}})


@pytest.mark.parametrize(("head", "equals"), [("", ":"), ("[filter_scheduler]\n", "="), ("[stowage]\n", "=")])
def test_plug_ins_declare_options_beside_their_code(with_options, head, equals):
    def ranked(text):
        text += "enabled_filters: ShortNameFilter\nweight_classes: LongNameWeigher"
        config = parse_config(head + text.replace(":", equals))
        return engine(node("a"), node("bb"), node("ccc"), **config.changed()).decide(pod()).feasible_names()

    assert ranked("") == ["ccc", "bb", "a"]
    assert ranked("longest_name: 2\nname_weight_multiplier: -1\n") == ["a", "bb"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "enabled_filters: [ShortNameFilter]\nlongest_name: 0",
            ":2: longest_name: expected a whole number of 1 or more",
        ),
        ("enabled_filters: [ShortNameFilter]\nlongest_nam: 2", "did you mean longest_name"),
        ("longest_name: 2", "unknown key 'longest_name'"),
        ("enabled_filters: [GreedyFilter]", "GreedyFilter declares max_attempts, which is already an option"),
    ],
)
def test_a_plug_in_s_options_are_checked_like_any_other(with_options, text, expected):
    with pytest.raises(ConfigError, match=expected):
        parse_config(text)


def test_a_filter_that_raises_refuses_that_pod_and_no_other(install):
    install({"stowage.filters": {"FussyFilter": f"{__name__}:FussyFilter"}})
    scheduler = engine(node("a"), enabled_filters=("FussyFilter",))
    assert pending_reason(scheduler, pod(labels={"fussy": "yes"})) == "FussyFilter: the filter failed with KeyError"
    assert place(scheduler, pod()) == ["a"]


def test_a_weigher_that_raises_is_left_out(install):
    install({"stowage.weighers": {"BrokenWeigher": f"{__name__}:BrokenWeigher"}})
    scheduler = engine(node("a"), node("b", memory="32Gi"), weight_classes=("BrokenWeigher", "RAMWeigher"))
    assert place(scheduler, pod()) == ["b"]


@pytest.mark.parametrize("score", [1e30, 1.7e308, np.inf, np.nan])
def test_a_weigher_with_an_absurd_score_is_left_out_in_one_line(install, monkeypatch, caplog, score):
    install({"stowage.weighers": {"WildWeigher": f"{__name__}:WildWeigher"}})
    monkeypatch.setattr(WildWeigher, "score", score)
    scheduler = engine(node("a"), node("b", memory="32Gi"), weight_classes=("WildWeigher", "RAMWeigher"))
    assert place(scheduler, pod()) == ["b"]
    assert "WildWeigher is left out" in caplog.text
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("no_such_module:MyFilter", "ModuleNotFoundError"),
        (f"{__name__}:FussyFilter", "expected a subclass of Filter named MyFilter"),
        ("json:loads", "expected a subclass of Filter named MyFilter"),
    ],
)
def test_a_plug_in_that_cannot_load_stops_start_up(install, target, expected):
    install({"stowage.filters": {"MyFilter": target}})
    with pytest.raises(ConfigError, match=f"plug-in MyFilter .* cannot be loaded: {'.*' + expected}"):
        engine(enabled_filters=("MyFilter",))
