"""The families of cases, by topic. A module registers its families when it is imported."""

from importlib import import_module


def register_all() -> None:
    """The order is that of the cases in the file."""
    for topic in ("arithmetic", "layout", "windows", "sequences", "edges", "composites", "linalg"):
        import_module(f"{__name__}.{topic}")
