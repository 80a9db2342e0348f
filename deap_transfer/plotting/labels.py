"""Users' names as the text of a plot."""


def shown(name: object) -> str:
    """Return a name with spaces for its control characters, which would make an SVG invalid."""
    return "".join(character if character.isprintable() else " " for character in str(name))
