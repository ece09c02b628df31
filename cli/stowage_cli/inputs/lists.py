"""Lists to their items."""

from collections.abc import Iterable, Iterator

from stowage_cli.inputs.document import Document, dig


class Item(Document):
    """A member of a top-level sequence or of `items`. The parsers hand these out before the List that held them."""


def flatten(documents: Iterable[Document]) -> Iterator[Document]:
    """Drop empty documents and the Lists themselves, and give the items of a PodList their kind."""
    unnamed: list[Document] = []
    for document in documents:
        if not isinstance(document, Item):
            is_list = isinstance(dig(document.body, "items"), list) or document.body == []
            for item in unnamed:
                if isinstance(item.body, dict) and document.kind.endswith("List") and document.kind != "List":
                    item.body = {"apiVersion": document.api_version, "kind": document.kind[:-4], **item.body}
                yield from _expand(item)
            unnamed.clear()
            if document.kind.endswith("List") or not is_list or document.kind:
                yield from _expand(document)
        elif document.kind and not unnamed:
            yield from _expand(document)
        else:
            # kubectl sorts keys, so a List's kind comes after its items.
            unnamed.append(document)


def _expand(document: Document) -> Iterator[Document]:
    if document.kind.endswith("List") and "items" in document.body:
        items = document.body["items"]
        if isinstance(items, list):
            for index, item in enumerate(items):
                yield from _expand(Document(item, document.locate(("items", index))))
        if items is None or isinstance(items, list):
            return
    if document.body is not None and document.body != {}:
        yield document
