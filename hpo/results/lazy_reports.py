"""The only import that points upwards: results have methods that draw and write them."""

from types import ModuleType


def import_reports() -> ModuleType:
    """Import `hpo.reports` and return it. Its own names load on first use."""
    import hpo.reports

    return hpo.reports
