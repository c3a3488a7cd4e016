"""Every page's templates are set up in the same way, here."""

import jinja2


def escaping_templates(package: str) -> jinja2.Environment:
    """Return the environment for the `templates` folder of a package.

    Users' text is escaped, and an undefined name in a template is an error.
    """
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
