"""The review page. Workers make each item's pictures with `previews`; `write_page` gathers them at the end."""

from regioncli.reports.review.page import write_page

__all__ = ["write_page"]
