"""The templates, and what they may call."""

from typing import Final
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from latchwork.common.version import __version__
from latchwork.console import charts
from latchwork.inspection import details, keys, text, wording


def _as_text(value: object) -> object:
    """Applied to all that a template prints, before it is escaped."""
    return value if isinstance(value, Markup) else text.visible(str(value))


def _link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def _figure(number: float | None) -> str:
    return "–" if number is None else f"{round(number):,}"


_environment: Final = jinja2.Environment(
    loader=jinja2.PackageLoader("latchwork.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {"figure": _figure, "duration": text.duration, "counted": text.counted}
_environment.globals |= {
    "charts": charts,
    "kinds": keys.KINDS,
    "link": _link,
    "owner_of": keys.owner_of,
    "release": __version__,
    "state_of": details.state_of,
    "wording": wording,
}


def render(template: str, **context: object) -> str:
    return _environment.get_template(f"{template}.html").render(context)
