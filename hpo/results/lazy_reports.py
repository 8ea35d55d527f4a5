"""The only import that points upwards: results have methods that draw and write them."""

from typing import Any


def reports() -> Any:
    import hpo.reports

    return hpo.reports
