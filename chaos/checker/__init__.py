"""Judges a history of API objects. It is written from the documented rules and imports nothing of Stowage's."""

from chaos.checker.moves import MOVED_BY_PLANS
from chaos.checker.replay import Event, Findings, replay
from chaos.checker.state import State
from chaos.checker.waiting import RESTARTED, left_waiting

__all__ = ["MOVED_BY_PLANS", "RESTARTED", "Event", "Findings", "State", "left_waiting", "replay"]
