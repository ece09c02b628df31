"""Which of a guest's vCPUs are dedicated, from `hw:cpu_policy` and its companions."""

from dataclasses import dataclass

from stowage.inventory.specs.values import SpecError, Specs, choice, cpu_set, whole_number

_POLICIES = ("shared", "mixed", "dedicated")
_THREAD_POLICIES = ("prefer", "isolate", "require")
_TRUE = ("1", "t", "true", "on", "y", "yes")


@dataclass(frozen=True, slots=True)
class Pinning:
    policy: str = "shared"
    vcpus: frozenset[int] = frozenset()
    # hw:emulator_threads_policy=isolate costs one more dedicated CPU, in the first cell.
    extra: int = 0


def pinning(specs: Specs, image: Specs, vcpus: int) -> Pinning:
    emulator = choice("hw:emulator_threads_policy", specs.get("hw:emulator_threads_policy"), "share", "isolate")
    extra = int(emulator == "isolate")
    policy = _policy(specs, image, vcpus + extra)
    dedicated = _mask("hw:cpu_dedicated_mask", specs.get("hw:cpu_dedicated_mask"), vcpus)
    realtime = _realtime(specs, image, vcpus, emulator)

    if dedicated and (policy != "mixed" or len(dedicated) == vcpus):
        raise SpecError("hw:cpu_dedicated_mask", "it needs hw:cpu_policy=mixed, and must leave a vCPU shared")
    threads = thread_policy(specs, image)
    if policy == "shared":
        wanted = {"hw:cpu_thread_policy": threads, "hw:emulator_threads_policy": extra, "hw:cpu_realtime": realtime}
        for key, value in wanted.items():
            if value:
                raise SpecError(key, "it needs hw:cpu_policy=dedicated or mixed")
        return Pinning()
    if policy == "dedicated":
        return Pinning(policy, frozenset(range(vcpus)), extra)
    if bool(dedicated) == bool(realtime):
        raise SpecError("hw:cpu_policy", "mixed needs exactly one of hw:cpu_dedicated_mask and hw:cpu_realtime_mask")
    return Pinning(policy, dedicated or realtime, extra)


def thread_policy(specs: Specs, image: Specs) -> str | None:
    of_flavor = choice("hw:cpu_thread_policy", specs.get("hw:cpu_thread_policy"), *_THREAD_POLICIES)
    of_image = choice("hw_cpu_thread_policy", image.get("hw_cpu_thread_policy"), *_THREAD_POLICIES)
    if of_flavor in ("isolate", "require") and of_image not in (None, of_flavor):
        raise SpecError("hw_cpu_thread_policy", f"the extra specs already say {of_flavor}")
    return of_flavor or of_image


def _policy(specs: Specs, image: Specs, needed: int) -> str:
    of_flavor = choice("hw:cpu_policy", specs.get("hw:cpu_policy"), *_POLICIES)
    of_image = choice("hw_cpu_policy", image.get("hw_cpu_policy"), *_POLICIES)
    if of_flavor and of_image and _POLICIES.index(of_image) > _POLICIES.index(of_flavor):
        raise SpecError("hw_cpu_policy", f"{of_image} pins more than hw:cpu_policy={of_flavor} allows")
    if pcpus := whole_number("resources:PCPU", specs.get("resources:PCPU", "0")):
        if of_flavor or of_image or pcpus != needed:
            raise SpecError("resources:PCPU", f"it must be {needed}, and replaces hw:cpu_policy")
        return "dedicated"
    return of_flavor or of_image or "shared"


def _realtime(specs: Specs, image: Specs, vcpus: int, emulator: str | None) -> frozenset[int]:
    if specs.get("hw:cpu_realtime", "").strip().lower() not in _TRUE:
        return frozenset()
    mask = image.get("hw_cpu_realtime_mask") or specs.get("hw:cpu_realtime_mask")
    chosen = _mask("hw:cpu_realtime_mask", mask, vcpus) or frozenset(range(vcpus))
    if len(chosen) == vcpus and not emulator:
        raise SpecError("hw:cpu_realtime_mask", "it must leave a vCPU out, unless hw:emulator_threads_policy is set")
    return chosen


def _mask(key: str, text: str | None, vcpus: int) -> frozenset[int]:
    if not text:
        return frozenset()
    chosen = cpu_set(key, f"0-{max(vcpus - 1, 0)},{text}" if text.strip().startswith("^") else text)
    if not chosen or max(chosen) >= vcpus:
        raise SpecError(key, f"it must name some of the pod's {vcpus} vCPUs, which count from 0")
    return chosen
