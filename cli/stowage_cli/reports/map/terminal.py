"""The map as text."""

from collections.abc import Sequence

from stowage.api import keys
from stowage.api.quantity import GIB
from stowage.text import counted, few
from stowage_cli.reports.map.model import Load, Map, MapAggregate, MapGroup, MapHost, MapZone
from stowage_cli.reports.page import Cell, Page, Styled

_MOST_HOSTS = 60
_MOST_ROWS = 20
_FULLEST = 10
_BAR = 8
_BUSY = 0.85
_LOADS = ("CPU", "", "MEMORY", "", "PODS")
_ALIGN_LOADS = " > >>"


def as_text(cluster: Map, everything: bool) -> Page:
    page, hosts = Page(), cluster.hosts
    pods = counted(sum(host.pods for host in hosts), "pod")
    broken = sum(bool(group.violations) for group in cluster.groups)
    states = {"not Ready": sum(not h.ready for h in hosts), "cordoned": sum(h.cordoned for h in hosts)}
    trouble = [f"{counted(count, 'host')} {state}" for state, count in states.items() if count]
    trouble += [f"{counted(broken, 'server group')} violated"] if broken else []
    title = f"{counted(len(hosts), 'host')} in {counted(len(cluster.zones), 'zone')}, with {pods}"
    page.heading("; ".join([title, *trouble]) + ".")
    most = None if everything else _MOST_ROWS

    zones = [[zone.name, *_totals(page, zone)] for zone in cluster.zones]
    _add(page, zones, ("ZONE", "HOSTS", *_LOADS), " >" + _ALIGN_LOADS, most)
    aggregates = [[each.name, *_totals(page, each), _rules(each)] for each in cluster.aggregates]
    _add(page, aggregates, ("AGGREGATE", "HOSTS", *_LOADS, "RULES"), " >" + _ALIGN_LOADS, most)
    groups = [
        _group(each)
        for each in sorted(cluster.groups, key=lambda each: (not each.violations, each.placed == each.members))
    ]
    _add(page, groups, ("GROUP", "POLICY", "BY", "PLACED", "DOMAINS", "STATE"), "   >>", most)

    shown = hosts if everything or len(hosts) <= _MOST_HOSTS else sorted(hosts, key=_urgency)[:_FULLEST]
    rows = [[_name(h), h.zone, *_loads(page, h), few(h.aggregates, 2) or "-", _members(h, everything)] for h in shown]
    _add(page, rows, ("HOST", "ZONE", *_LOADS, "AGGREGATES", "GROUPS"), "  " + _ALIGN_LOADS, None)
    if len(shown) < len(hosts):
        more = "--zone, --aggregate, --group, --all or --html FILE"
        page.line(Styled(f"These are the {len(shown)} in most trouble or fullest. For others: {more}.", dim=True))
    return page


def _add(page: Page, rows: list[list[Cell]], header: Sequence[str], align: str, most: int | None) -> None:
    if rows:
        page.gap()
        page.table(rows[:most], header, align, indent=0)
    if most and len(rows) > most:
        page.line(Styled(f"--all lists {len(rows) - most:,} more.", dim=True))


def _urgency(host: MapHost) -> tuple[bool, bool, float]:
    return not host.violated, host.ready, -max(host.cpu.share, host.memory.share)


def _name(host: MapHost) -> Cell:
    if not host.ready:
        return Styled(f"{host.name} (not Ready)", "red")
    return Styled(f"{host.name} (cordoned)", "yellow") if host.cordoned else host.name


def _totals(page: Page, zone: MapZone) -> list[Cell]:
    return [f"{zone.hosts:,}", *_loads(page, zone)]


def _loads(page: Page, of: MapHost | MapZone) -> list[Cell]:
    return [*_bar(page, of.cpu, 1000, ""), *_bar(page, of.memory, GIB, "Gi"), f"{of.pods:,}"]


def _bar(page: Page, load: Load, unit: int, suffix: str) -> list[Cell]:
    full, empty = "█░" if page.unicode else "#."
    filled = min(max(round(load.share * _BAR), load.used > 0), _BAR)
    colour = "red" if load.used > load.limit else "yellow" if load.share >= _BUSY else "green"
    used, limit = (f"{n / unit:.0f}" if n >= 100 * unit else f"{round(n / unit, 1):g}" for n in (load.used, load.limit))
    return [Styled(full * filled + empty * (_BAR - filled), colour), f"{used}/{limit}{suffix}"]


def _rules(aggregate: MapAggregate) -> str:
    rules = [f"zone {aggregate.zone}"] if aggregate.zone else []
    rules += [f"dedicated to {few(aggregate.dedicated, 3)}"] if aggregate.dedicated else []
    rules += ["isolated"] if aggregate.isolated else []
    rules += [few((f"{key}={value}" for key, value in aggregate.metadata.items()), 3)] if aggregate.metadata else []
    return "; ".join(rules) or "-"


def _group(group: MapGroup) -> list[Cell]:
    state = Styled("ok", "green")
    if group.violations:
        state = Styled("violated: see audit", "red")
    elif group.placed < group.members:
        state = Styled(f"{group.members - group.placed:,} Pending", "yellow")
    unit = "host" if group.topology_key == keys.HOSTNAME else group.topology_key.rpartition("/")[2]
    return [str(group), group.policy, unit, f"{group.placed:,}/{group.members:,}", f"{group.domains:,}", state]


def _members(host: MapHost, everything: bool) -> Cell:
    names = sorted(host.groups, key=lambda name: name not in host.violated)
    titles = [name if len(host.groups[name]) == 1 else f"{name} ({len(host.groups[name])})" for name in names]
    return Styled(few(titles, len(titles) if everything else 3) or "-", "red" if host.violated else None)
