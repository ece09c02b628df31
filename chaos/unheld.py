"""The `stowage` command with held room patched out, to show that the checker notices."""

from stowage.engine.held_room import HeldRoomCheck
from stowage_cli.main import main


def _ignore(*args: object) -> list[object]:
    """Any pod may then take the room of one that restarts or preempts."""
    return []


if __name__ == "__main__":
    HeldRoomCheck.apply = _ignore  # type: ignore[method-assign,assignment]
    main()
