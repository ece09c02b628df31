"""The map as one web page, which needs no network and no other file."""

import base64
import hashlib
from importlib.resources import files
from string import Template

import msgspec

from stowage_cli.reports.map.model import Map


def as_html(cluster: Map) -> str:
    page, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    # With no "<" left in it, no name can close the element that holds the data.
    data = msgspec.json.encode(cluster.as_json()).decode().replace("<", "\\u003c")
    policy = f"default-src 'none'; img-src data:; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    return Template(page).substitute(policy=policy, style=style, script=script, data=data)


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
