"""HTML pages that are one file each and need no network."""

from base64 import b64encode
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def render_page(package: str, template_name: str, **values: object) -> str:
    """Fills a template from `package`'s `templates/` folder. Every value is escaped.

    Templates extend `base.html` (blocks `title` and `body`). `data_uri` inlines JPEG bytes, and
    `verbatim` a script or a style sheet from the same folder.
    """
    page = _environment(package).get_template(template_name).render(values)
    return page.encode(errors="replace").decode()  # a file's name need not be Unicode


def data_uri(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


@cache
def _environment(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("signsight_core")])
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = data_uri
    environment.globals["verbatim"] = lambda name: Markup(loader.get_source(environment, name)[0])
    return environment
