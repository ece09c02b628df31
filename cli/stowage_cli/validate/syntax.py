"""The API server's rules for names, labels and label selectors."""

from collections.abc import Callable, Iterable, Iterator

from stowage.api.selectors import is_label_key, is_label_value, is_subdomain
from stowage_cli.inputs.problems import Field, Problem, show
from stowage_cli.inputs.schema import DNS_LABEL_FIX, LABEL_KEY_FIX, LABEL_VALUE_FIX, NAME_FIX

Problems = Iterator[Problem]
SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_ANNOTATION_BYTES = 256 * 1024


def is_dns_label(text: str) -> bool:
    return len(text) <= 63 and "." not in text and is_subdomain(text)


def _checker(is_valid: Callable[[str], bool], what: str, fix: str) -> Callable[[Field], Problems]:
    def check(field: Field) -> Problems:
        if isinstance(field.value, str) and not is_valid(field.value):
            yield field.error("invalid-value", f"{show(field.value)} is not a valid {what}", fix)

    return check


check_name = _checker(is_subdomain, "name", NAME_FIX)
check_dns_label = _checker(is_dns_label, "name", DNS_LABEL_FIX)
check_key = _checker(is_label_key, "key", LABEL_KEY_FIX)
check_value = _checker(is_label_value, "label value", LABEL_VALUE_FIX)


def check_range(field: Field, low: int, high: int = 2**31 - 1, required: bool = False) -> Problems:
    wanted = (
        f"a whole number from {low} to {high}" if high < 2**31 - 1 or (field.number or 0) > high else f"at least {low}"
    )
    if required and not field.given:
        yield field.missing(f"Add {field.path[-1]}: {wanted}.")
    elif field.number is not None and not low <= field.number <= high:
        yield field.error("invalid-value", f"{field.number} is out of range", f"Use {wanted}.")


def check_unique(pairs: Iterable[tuple[Field, object]], what: str) -> Problems:
    seen = set()
    for field, identity in pairs:
        if identity in seen:
            yield field.error(
                "duplicate-value", f"an earlier item has the same {what}", "Change or remove one of them."
            )
        seen.add(identity)


def check_labels(labels: Field) -> Problems:
    for key, entry in labels.entries():
        yield from check_key(Field(key, entry.path))
        yield from check_value(entry)


def check_labels_and_annotations(metadata: Field) -> Problems:
    yield from check_labels(metadata.at("labels"))
    annotations = metadata.at("annotations")
    size = 0
    for key, entry in annotations.entries():
        size += len((key + entry.text).encode(errors="replace"))
        if not is_label_key(key.lower()):
            yield from check_key(Field(key, entry.path))
    if size > _ANNOTATION_BYTES:
        yield annotations.error("invalid-value", f"they take {size:,} bytes", "Keep annotations under 256 KiB in all.")


def check_expression(expression: Field, operators: tuple[str, ...] = SET_OPERATORS) -> Problems:
    key, operator, values = expression.at("key"), expression.at("operator"), expression.at("values")
    yield from check_key(key) if key.given else [key.missing("Add key: the name of a label.")]
    yield from operator.one_of(operators)
    if operator.text in ("In", "NotIn") and values.blank:
        yield values.error("missing-field", f"{operator.text} needs at least one value", "Add values, or use Exists.")
    elif operator.text in ("Exists", "DoesNotExist") and not values.blank:
        yield values.error("invalid-value", f"{operator.text} takes no values", "Remove values, or use In or NotIn.")
    elif operator.text in ("Gt", "Lt") and operator.text in operators and len(list(values.each())) != 1:
        yield values.error("invalid-value", f"{operator.text} takes exactly one value", 'Write it like values: ["4"].')


def check_selector(selector: Field) -> Problems:
    yield from check_labels(selector.at("matchLabels"))
    for expression in selector.at("matchExpressions").each():
        yield from check_expression(expression)
        for value in expression.at("values").each():
            yield from check_value(value)
