"""The placement engine, shared by the extender and the CLI."""

from stowage.engine.engine import Decision, Engine, Placement
from stowage.engine.ranking import Ranking
from stowage.engine.verdict import Step, Verdict

__all__ = ["Decision", "Engine", "Placement", "Ranking", "Step", "Verdict"]
