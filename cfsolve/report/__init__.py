"""An audit's summary for people: one HTML page, and a few lines for a terminal.

Both are made from the summary alone, so the checker can make the page again and compare.
"""

from cfsolve.report.page import report_html
from cfsolve.report.wording import summary_text

__all__ = ["report_html", "summary_text"]
