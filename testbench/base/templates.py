"""How every page's templates are set up."""

import jinja2


def escaping_templates(package: str) -> jinja2.Environment:
    """Those in the package's `templates` folder. Users' text is escaped; a typo is an error."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
